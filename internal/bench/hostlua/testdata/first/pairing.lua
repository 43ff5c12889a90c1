-- pairing starts with ends, as keys come and go
local open, slowest, x = {}, 0, 3
for time = 1, 1000000 do
  x = x * 16807 % 2147483647
  local tid = 70000 + x % 900
  local call = open[tid]
  if call then
    slowest = math.max(slowest, time - call.start)
    open[tid] = nil
  else
    open[tid] = {start = time, fd = x % 16}
  end
end
print(("%d"):format(slowest))
