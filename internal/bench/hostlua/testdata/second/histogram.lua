-- filling and drawing histograms
local size, x = 0, 13
for _ = 1, 3000 do
  local buckets, most = {}, 0
  for _ = 1, 100 do
    x = x * 16807 % 2147483647
    local value, bucket = x % 70000, 1
    while value > 1 do value, bucket = math.floor(value / 2), bucket + 1 end
    buckets[bucket] = (buckets[bucket] or 0) + 1
    most = math.max(most, buckets[bucket])
  end
  for bucket = 1, 17 do
    local count = buckets[bucket] or 0
    size = size + #("%8d |%-40s| %5.1f%%"):format(count, ("@"):rep(math.floor(40 * count / most)), count)
  end
end
print(size)
