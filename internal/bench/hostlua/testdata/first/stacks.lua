-- merging stacks into a tree
local frames = {}
for i = 1, 40 do frames[i] = "function_" .. i end
local root, x, nodes = {count = 0, children = {}}, 11, 0
for _ = 1, 120000 do
  local node = root
  for depth = 1, 12 do
    x = x * 16807 % 2147483647
    local name = frames[depth * 3 + x % 2]
    local child = node.children[name]
    if not child then
      child, nodes = {count = 0, children = {}}, nodes + 1
      node.children[name] = child
    end
    child.count, node = child.count + 1, child
  end
end
print(nodes, root.children.function_3.count)
