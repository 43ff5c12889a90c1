-- `format` and `match`
local total = 0
for i = 1, 300000 do
  local line = string.format("%-8s pid=%d fd=%d path=/var/log/app%d.log", "openat", 4000 + i, i % 64, i % 10)
  local pid, path = line:match("pid=(%d+).-path=(%S+)")
  total = total + tonumber(pid) + #path
end
print(("%d"):format(total))
