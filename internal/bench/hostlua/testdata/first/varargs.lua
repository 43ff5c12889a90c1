-- varargs
local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + select(i, ...) end
  return total
end
local function twice(...)
  local items = {...}
  return sum(...) + items[#items]
end
local total = 0
for i = 1, 400000 do total = total + twice(i % 5, 2, 3, 4) end
print(("%d"):format(total))
