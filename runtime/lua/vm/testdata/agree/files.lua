local path = os.tmpname()
local function plain(...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = type(values[i]) == "userdata" and io.type(values[i]) or tostring(values[i]):gsub(path:gsub("%p", "%%%0"), "PATH") end
  print(table.unpack(values, 1, values.n))
end

local f = assert(io.open(path, "w"))
plain(f:write("one\n", 2, " 0x10 -3.5e-1 nope\n\nlast"))
plain(f:read())
plain(f:close(), io.type(f), io.type(1), tostring(f), pcall(f.read, f))

f = assert(io.open(path, "rb"))
plain(f:read("L", "n", "n", "n", "n", "l"))
plain(f:read("l", "l", 0, 2, "a", "a", 0))
plain(f:seek("set", 1), f:read(2), f:seek(), f:seek("end"), f:write("x"))
f:close()

f = assert(io.open(path, "r+"))
plain(f:read(1), f:write("N"), f:read(1), f:seek("set"), f:read("l"))
f:close()
assert(io.open(path, "a")):write("!"):close()
for first, rest in io.lines(path, 1, "L") do plain(first, rest) end
do
  local next, _, _, file = io.lines(path)
  while next() do end
  plain(file, pcall(next))
  local scoped <close> = assert(io.open(path))
  f = scoped
end
plain(f)

io.output(path)
io.write("return ", 40 + 2)
io.close()
plain(pcall(io.write, "x"))
io.output(io.stdout)
io.input(path)
plain(io.read("a"), dofile(path), loadfile(path)())

local renamed = path .. ".new"
plain(os.rename(path, renamed), os.remove(renamed), os.remove(path))
plain(io.open(path))
plain(pcall(io.open, path, "rw"))
plain(loadfile(path))
plain(io.open("/"):read(1))
plain(io.open("/dev/full", "w"):write("lost"):close())
plain(io.stdout:close())
plain(io.tmpfile():write("abc"):seek())

io.stdout:flush()
plain(os.execute(), os.execute("echo from the shell; exit 3"))
plain(os.execute("kill -9 $$"))
local pipe = io.popen("echo out; exit 1")
plain(pipe:read("a"), pipe:close())
io.stdout:flush()
plain(io.popen("tr a-z A-Z", "w"):write("through\n"):close())

local date = {year = 2024, month = 14, day = -3, hour = 25}
local seconds = os.time(date)
plain(seconds, date.year, date.month, date.day, date.hour, date.yday, date.wday, date.isdst)
plain(os.date("%Y-%m-%d %H:%M:%S %z %Z %A %B %C %Ey %Od %r %R %T %n%t%%", seconds), os.date("!*t", 0).year, os.date("!%Z", 0))
plain(pcall(os.date, "%Q"))
plain(pcall(os.time, {year = 2024}))
plain(os.getenv("NO_SUCH_VARIABLE"), os.getenv("PATH") ~= nil, os.clock() >= 0, os.setlocale(), os.difftime(5, 2) == 3)
