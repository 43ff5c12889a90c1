-- generators by coroutines
local function numbers(n)
  return coroutine.wrap(function()
    for i = 1, n do coroutine.yield(i) end
  end)
end
local function odd(source)
  return coroutine.wrap(function()
    for n in source do
      if n % 2 == 1 then coroutine.yield(n) end
    end
  end)
end
local sum = 0
for _ = 1, 1000 do
  for n in odd(numbers(1000)) do sum = sum + n end
end
print(("%d"):format(sum))
