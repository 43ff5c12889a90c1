-- a binary heap
local function push(heap, item)
  local i = #heap + 1
  while i > 1 do
    local parent = math.floor(i / 2)
    if heap[parent] <= item then break end
    heap[i], i = heap[parent], parent
  end
  heap[i] = item
end
local function pop(heap)
  local top, item = heap[1], table.remove(heap)
  local size, i = #heap, 1
  while i * 2 <= size do
    local child = i * 2
    if child < size and heap[child + 1] < heap[child] then child = child + 1 end
    if item <= heap[child] then break end
    heap[i], i = heap[child], child
  end
  if size > 0 then heap[i] = item end
  return top
end
local heap, x, sum = {}, 7, 0
for i = 1, 300000 do
  x = x * 48271 % 2147483647
  push(heap, x)
  if i > 2000 then sum = sum + pop(heap) % 100 end
end
print(("%d"):format(sum))
