-- percentiles of a list of numbers
local x, total = 5, 0
for _ = 1, 30 do
  local latencies = {}
  for _ = 1, 20000 do
    x = x * 16807 % 2147483647
    table.insert(latencies, x % 100000)
  end
  table.sort(latencies)
  for _, share in ipairs{0.5, 0.9, 0.99} do total = total + latencies[math.ceil(#latencies * share)] end
end
print(("%d"):format(total))
