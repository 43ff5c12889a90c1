-- building and walking trees
local function build(depth)
  if depth == 0 then return {} end
  return {build(depth - 1), build(depth - 1)}
end
local function size(node)
  if not node[1] then return 1 end
  return 1 + size(node[1]) + size(node[2])
end
local kept, total = build(14), 0
for _ = 1, 100 do total = total + size(build(12)) end
print(total, size(kept))
