-- hashing and splitting strings by the byte
local text = ("/usr/lib/x86_64-linux-gnu/libc.so.6:"):rep(2000)
local hash, parts = 5381, 0
for _ = 1, 20 do
  local start = 1
  for i = 1, #text do
    hash = (hash * 33 + text:byte(i)) % 1000003
    if text:sub(i, i) == "/" then
      parts = parts + #text:sub(start, i - 1)
      start = i + 1
    end
  end
end
print(("%d %d"):format(hash, parts))
