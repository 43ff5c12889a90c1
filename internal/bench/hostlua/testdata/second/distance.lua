-- the edit distance of two strings
local function distance(a, b)
  local above = {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = {[0] = i}
    for j = 1, #b do
      local cost = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + cost)
    end
    above = row
  end
  return above[#b]
end
local total = 0
for i = 1, 1500 do total = total + distance("tcp_v4_connect_timeout_" .. i, "inet_stream_connect_" .. i * 7) end
print(total)
