-- a breadth-first search with a queue
local size, longest = 250, 0
for _ = 1, 8 do
  local distance, queue, head, tail = {[0] = 0}, {0}, 1, 1
  while head <= tail do
    local at = queue[head]
    queue[head], head = nil, head + 1
    longest = math.max(longest, distance[at])
    for _, step in ipairs{1, size, -1, -size} do
      local to = at + step
      if to >= 0 and to < size * size and to % 13 ~= 5 and not distance[to] then
        tail = tail + 1
        distance[to], queue[tail] = distance[at] + 1, to
      end
    end
  end
end
print(longest)
