-- updating records by string key
local names, byName = {}, {}
for i = 1, 300 do names[i] = "worker-" .. i end
for i = 1, 3000000 do
  local name = names[i * 31 % 300 + 1]
  local r = byName[name]
  if not r then
    r = {calls = 0, bytes = 0, longest = 0}
    byName[name] = r
  end
  local size = i % 4096
  r.calls, r.bytes = r.calls + 1, r.bytes + size
  if size > r.longest then r.longest = size end
end
print(("%d %d"):format(byName["worker-7"].bytes, byName["worker-9"].longest))
