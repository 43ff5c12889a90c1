-- closures and higher-order functions
local function map(list, f)
  local result = {}
  for i, item in ipairs(list) do result[i] = f(item) end
  return result
end
local function counter()
  local n = 0
  return function(step) n = n + step return n end
end
local items, total = {}, 0
for i = 1, 20 do items[i] = i end
for round = 1, 60000 do
  local add = counter()
  local sums = map(map(items, function(item) return item * round % 11 end), add)
  total = total + sums[#sums]
end
print(("%d"):format(total))
