-- copying and comparing tables
local function copy(t)
  local result = {}
  for key, value in pairs(t) do result[key] = type(value) == "table" and copy(value) or value end
  return result
end
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, value in pairs(a) do
    if not same(value, b[key]) then return false end
  end
  return true
end
local event, equal = {comm = "curl", pid = 4021, args = {"curl", "-s", "localhost"}, peer = {host = "::1", port = 80}}, 0
for i = 1, 60000 do
  local kept = copy(event)
  event.peer.port = 80 + i % 2
  if same(event, kept) then equal = equal + 1 end
end
print(equal)
