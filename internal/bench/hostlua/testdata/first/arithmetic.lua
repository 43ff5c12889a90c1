-- an arithmetic loop
local sum, x = 0, 1
for i = 1, 10000000 do
  x = (x * 1103 + 12345) % 65521
  if x % 3 == 0 then sum = sum + x else sum = sum - i % 7 end
end
print(("%d"):format(sum))
