-- classes with inheritance
local Meter = {}
Meter.__index = Meter
function Meter.new(class)
  local self = setmetatable({}, class)
  self.count, self.total = 0, 0
  return self
end
function Meter:add(n)
  self.count, self.total = self.count + 1, self.total + self:weigh(n)
end
function Meter.weigh(_, n) return n end
local Capped = setmetatable({}, Meter)
Capped.__index = Capped
function Capped.weigh(_, n) return math.min(n, 50) end

local total = 0
for round = 1, 30000 do
  local meter = Meter.new(round % 2 == 0 and Meter or Capped)
  for i = 1, 40 do meter:add(i * 2) end
  total = total + meter.total
end
print(("%d"):format(total))
