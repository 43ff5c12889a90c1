-- a sieve of primes
local count
for _ = 1, 4 do
  local isPrime = {}
  for i = 2, 1000000 do isPrime[i] = true end
  count = 0
  for i = 2, 1000000 do
    if isPrime[i] then
      count = count + 1
      for multiple = i * i, 1000000, i do isPrime[multiple] = false end
    end
  end
end
print(count)
