-- small objects with methods and operators
local Vector = {}
Vector.__index = Vector
local function new(x, y) return setmetatable({x = x, y = y}, Vector) end
Vector.__add = function(a, b) return new(a.x + b.x, a.y + b.y) end
function Vector:scaled(factor) return new(self.x * factor, self.y * factor) end
function Vector:dot(other) return self.x * other.x + self.y * other.y end

local position, step, sum = new(0.5, 0.25), new(0.125, -0.5), 0
for _ = 1, 500000 do
  position = (position + step):scaled(0.5)
  sum = sum + position:dot(step)
end
print(("%.3f"):format(sum))
