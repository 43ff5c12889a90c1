-- iterating on floats in locals
local inside = 0
for row = 0, 299 do
  for column = 0, 399 do
    local a, b, x, y, steps = column / 160 - 2, row / 150 - 1, 0.0, 0.0, 0
    repeat
      local real = x * x - y * y + a
      y = 2 * x * y + b
      x = real
      steps = steps + 1
    until steps == 100 or x * x + y * y > 4
    if steps == 100 then inside = inside + 1 end
  end
end
print(inside)
