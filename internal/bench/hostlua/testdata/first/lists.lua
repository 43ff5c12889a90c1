-- appending to a list, and counting by integer key
local total = 0
for _ = 1, 10 do
  local list, counts = {}, {}
  for i = 1, 200000 do list[#list + 1] = i * 7919 % 4000037 end
  for i = 1, #list do
    local pid = 100000 + list[i] % 5003 * 13
    counts[pid] = (counts[pid] or 0) + 1
  end
  for pid, count in pairs(counts) do total = total + pid % 10 * count end
end
print(("%d"):format(total))
