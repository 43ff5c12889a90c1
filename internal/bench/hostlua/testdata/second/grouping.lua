-- grouping by a key that is concatenated
local commands, groups = {"nginx", "redis", "postgres", "sshd", "java"}, {}
for i = 1, 600000 do
  local key = commands[i % 5 + 1] .. ":" .. i % 211
  local group = groups[key]
  if group == nil then
    group = {0, 0}
    groups[key] = group
  end
  group[1], group[2] = group[1] + 1, group[2] + i % 1500
end
local count, bytes = 0, 0
for _, group in pairs(groups) do count, bytes = count + 1, bytes + group[2] end
print(("%d %d"):format(count, bytes))
