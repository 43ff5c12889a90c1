-- a simulation in floats, on fields
local bodies = {}
for i = 1, 6 do bodies[i] = {x = i * 1.5, y = i * i * 0.25, vx = 0.0, vy = 0.01 * i, mass = 1.0 / i} end
for _ = 1, 60000 do
  for i = 1, #bodies do
    local a = bodies[i]
    for j = i + 1, #bodies do
      local b = bodies[j]
      local dx, dy = a.x - b.x, a.y - b.y
      local squared = dx * dx + dy * dy + 0.5
      local pull = 0.0001 / (squared * math.sqrt(squared))
      a.vx, a.vy = a.vx - dx * b.mass * pull, a.vy - dy * b.mass * pull
      b.vx, b.vy = b.vx + dx * a.mass * pull, b.vy + dy * a.mass * pull
    end
  end
  for _, body in ipairs(bodies) do body.x, body.y = body.x + 0.0001 * body.vx, body.y + 0.0001 * body.vy end
end
print(("%.4f %.4f"):format(bodies[1].x, bodies[6].y))
