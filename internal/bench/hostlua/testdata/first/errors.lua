-- protected calls, of which a tenth fail
local function parse(n)
  if n % 10 == 0 then error("a multiple of ten") end
  return n % 7, n % 3
end
local failed, sum = 0, 0
for i = 1, 1000000 do
  local ok, a, b = pcall(parse, i)
  if ok then sum = sum + a + b else failed = failed + 1 end
end
print(("%d %d"):format(failed, sum))
