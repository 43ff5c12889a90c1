local function try(...) print(pcall(...)) end

print(("%5.2s|%-5d|%+.3e|%#x|%g|%i|%c|%%"):format("abc", 42, 1234.5, 255, 1e20, -3, 65))
print(("%a %a %.0a %.1a %.15a"):format(1.5, 5e-324, 1.5, 1.99, 0.1))
print(("%q %q %q %q"):format("a\n\0001\"", 0.1, math.mininteger, math.huge))
for _, format in ipairs{"%y", "%", "%100d", "%#d", "%5q"} do try(string.format, format, 1) end
try(string.format, "%d", 1.5)
try(string.format, "%d")
try(string.format, "%q", {})
for _, format in ipairs{"i17", "c", "y"} do try(string.pack, format, 1) end
try(string.pack, "b", 200)
try(string.unpack, "i4", "abc")
try(string.rep, "ab", 1 << 62)
print(("THE (quick) fox"):find("%f[%a]%l+"), ("f(a(b)c)d"):match("%b()"), ("abc"):gsub("", "-"))
print(string.unpack("<f >d", string.pack("<f >d", 1.5, -0.1)))

print(0.1, 1 / 3, 1e100, -1.5e-7, 2 ^ 63, 1 / 0, -1 / 0, 100000000000000.5, 0.1 + 0.2 .. "")
print(tonumber("0x10"), tonumber(" 12 "), tonumber("1e"), tonumber("inf"), tonumber("z", 36), tonumber("8", 8), tonumber("1_0"))
print(10 ^ -5 == 1e-5, 10 ^ 33 == 1e33, math.log(1000, 10) == 3, math.log(8, 2) == 3, math.log(1e15, 10) == 15)
print(math.floor(-3.5), math.ceil(-3.5), math.fmod(-7, 2), -7 % 2, -7 // 2, 7 % -2, 5.5 % -2, math.modf(-1 / 0) < 0)
try(math.random, -1)
math.randomseed(42)
local first = math.random(1 << 60)
math.randomseed(42)
print(first == math.random(1 << 60), math.random(5, 5), math.random() < 1)

local list = {}
for i = 1, 3000 do table.insert(list, i * 7919 % 3001) end
table.sort(list)
print(#list, list[1], list[512], list[3000], table.remove(list, 1), table.remove(list), #list, #table.concat(list, ","))
local seen = 0
for i in ipairs(list) do seen = i end
while #list > 500 do list[#list] = nil end
print(seen, #list, select("#", table.unpack(list)))
try(table.sort, {1, "x"})
try(table.insert, {}, 5, 1)
try(table.unpack, {}, 1, 1e8)
local proxy = setmetatable({}, {__index = function(_, i) return i <= 3 and i * 2 or nil end, __len = function() return 3 end})
print(table.concat(proxy, "+"), table.unpack(proxy))

local function thrower(level) error("at " .. level, level) end
for level = 0, 2 do try(function()
  thrower(level)
end) end
try(setmetatable, setmetatable({}, {__metatable = "locked"}), {})
try(tostring, setmetatable({}, {__tostring = function() return {} end}))
print(tostring(setmetatable({}, {__name = "Thing"})):match("^Thing: 0x%x+$") ~= nil)

local pieces = {"return ", "1 + ", "2"}
print(load(function() return table.remove(pieces, 1) end)(), load("return 1", "c", "b"))
print(select(2, load("x =")):match('^%[string "x ="%]:1: ') ~= nil, pcall(load("error('e')", "@file.lua")))

local up = 1
local function reads() return up end
local function writes() up = up + 1 end
print(debug.setupvalue(reads, 1, 10), writes(), debug.getupvalue(reads, 1))
local info = debug.getinfo(1)
print(info.currentline, info.what, debug.getinfo(reads).linedefined, debug.getinfo(print).what, debug.getinfo(100), debug.gethook())
print(debug.traceback("message"):match("^message\nstack traceback:\n\t[^\n]*: in main chunk") ~= nil)

-- setfenv, as modules written for Lua 5.1 supply it.
local sandboxed = load("return answer")
print(debug.setupvalue(sandboxed, 1, {answer = 42}), sandboxed(), debug.getupvalue(sandboxed, 2))
print(load("return upper", "chunk", "t", "a string")() == string.upper)
debug.setmetatable(true, {__index = {field = "of a boolean"}})
print((false).field, debug.setmetatable(true, nil), debug.getmetatable(setmetatable({}, {__metatable = 1})).__metatable)
print(package.searchpath("agree.library", "no/?.txt;testdata/?.lua"), package.searchpath("absent", "a/?;b/?.lua"))
