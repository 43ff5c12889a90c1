-- Corners of the language and the library, each of which gtr once got wrong.
local function try(...) print(pcall(...)) end
local function problem(source) print(select(2, load(source, "=chunk"))) end

-- Numbers
local hash = 5381
for _, byte in ipairs{("/usr/lib/x86_64-linux-gnu/libc.so.6"):byte(1, -1)} do hash = hash * 33 + byte end
print(hash, hash % 1000, (1 << 63) - 1, 6 / 2, -0.0, 1e15, 2 ^ 53, 0 / 0, 1 // 0.0, 1 % 0.0)
print(math.abs(math.mininteger), math.floor(1e100), math.modf(-2.5), math.max(1, 1.0), math.min(1.0, 1), "3" + 1, "3.0" + 1)
print(("%q %q %s %.1f %5s"):format(2.0, math.mininteger, 2.0, -0.0, 0 / 0))
io.write(2.0, " ", -0.0, " ", 1e15, "\n")
for x = 1.0, 2 do print(x) end
for n = math.maxinteger - 1, 1e100 do print(n) end
print(next{[2.0] = true})
math.randomseed(42)
print(math.random(), math.random(0), math.random(1000), math.random(-5, 1 << 40))

-- Syntax errors, as load returns them
for _, source in ipairs{
  "x = {1,\n2", "x y", "42", "return 1 2", "x = 'open", "x = 'open\n'", "x = [[open", "x = 'a\\q'", "x = 3..2",
  "\1", "for 1", "goto nowhere", "f(", "end",
} do problem(source) end
print(select(2, load("local v" .. (", v"):rep(200))):match("too many local variables.*function"))
print(select(2, load("\nfunction f() local v" .. (", v"):rep(200))):match("too many local variables.*line %d"))
print(select(2, load("return 1" .. (", 1"):rep(300))):match("too many registers"))
print(load("return debug.getinfo(1, 'l').currentline\n\r")(), load("\n\r\r\nreturn debug.getinfo(1, 'l').currentline")())
print(select(2, load("?", "=" .. ("n"):rep(80))), select(2, load("?", "@" .. ("n"):rep(80))))
print(select(2, load("\27Lua", "chunk", "t")):match("binary chunk"), debug.getinfo(load("", "its name")).source)

-- Messages
try(function() return setmetatable({}, {__add = 1}) + 1 end)
try(function() return setmetatable({}, {__index = true}).x end)
try(function() local _ENV = 1 return x end)
try(next, {1}, 5)
try(table.sort, {1, 2, 3, 4, 5}, function() return true end)
try(string.format, "%5s", "a\0")
try(string.format, "%F", 1)
try(string.format, "%" .. ("0"):rep(30) .. "d", 1)
try(os.time, {year = -(1 << 31), month = 1, day = 1})
try(io.lines, "/dev/null", ("x"):rep(251):byte(1, -1))
try(getmetatable(io.stdin).__gc)
print(package.searchpath("x", "?;;?.y"))

-- Metatables
local callable = print
for i = 1, 3 do callable = setmetatable({}, {__call = callable, __tostring = function() return "level " .. i end}) end
callable("last")
print((function() return callable("in a tail call") end)())
print(getmetatable("").__add("1", 2))
debug.setmetatable(0, {__index = math})
print((2.5):floor(), (7):max(3))
debug.setmetatable(0, nil)
local thinned = setmetatable({a = 1, b = 2}, {__index = {a = "inherited"}})
thinned.a = nil
print(thinned.a, setmetatable(thinned, nil).a, getmetatable(thinned))

-- Coroutines
print(coroutine.resume(coroutine.create(function() table.sort({1, 2}, coroutine.yield) end)))
coroutine.wrap(function() ("x"):gsub("x", function() print(coroutine.isyieldable()) end) print(coroutine.isyieldable()) end)()
local closed
closed = coroutine.create(function()
  local _ <close> = setmetatable({}, {__close = function() print(coroutine.running() == closed, coroutine.status(closed)) end})
  coroutine.yield()
end)
coroutine.resume(closed)
print(coroutine.close(closed))

-- The debug library
local one, two = 1, 2
local function first() return one end
local function second() return two, one, print end
print(debug.upvalueid(first, 1) == debug.upvalueid(second, 2), (debug.getupvalue(second, 3)))
debug.upvaluejoin(first, 1, second, 1)
debug.setupvalue(second, 1, "joined")
print(first(), two)
local function named(a)
  local b = a + 1
  debug.setlocal(1, 2, b * 10)
  local info = debug.getinfo(1)
  print(b, info.namewhat, info.name, info.istailcall, debug.getlocal(1, 1))
end
named(1);
(function() return named(2) end)()
print(collectgarbage("stop"), collectgarbage("isrunning"), collectgarbage("restart"), collectgarbage("isrunning"))
