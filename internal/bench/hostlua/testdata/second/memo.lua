-- memoizing through `__index`, in globals
total = 0
for _ = 1, 2500 do
  steps = setmetatable({0}, {__index = function(known, n)
    local count = 1 + known[n % 2 == 0 and math.floor(n / 2) or 3 * n + 1]
    known[n] = count
    return count
  end})
  for n = 1, 100 do total = total + steps[n] end
end
print(total)
