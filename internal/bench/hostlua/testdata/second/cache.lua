-- a cache with a doubly linked list
local ring, entries, size, hits, x = {}, {}, 0, 0, 9
ring.newer, ring.older = ring, ring
local function unlink(node) node.newer.older, node.older.newer = node.older, node.newer end
for _ = 1, 700000 do
  x = x * 48271 % 2147483647
  local key = 10000 + x % 3000
  local node = entries[key]
  if node then
    hits = hits + 1
    unlink(node)
  else
    node, size = {key = key}, size + 1
    entries[key] = node
  end
  node.newer, node.older = ring, ring.older
  ring.older.newer, ring.older = node, node
  if size > 2500 then
    entries[ring.newer.key], size = nil, size - 1
    unlink(ring.newer)
  end
end
print(hits)
