pritn("x") --! attempt to call a nil value \(global 'pritn'\)\ndid you mean print\?
---
local total = 1
print(totl + 1) --! arithmetic on a nil value \(global 'totl'\)\ndid you mean total\?
---
local function early() return late() end --! \(global 'late'\)\nthe local 'late' on line \d+ is not in scope here
local function late() end
early()
---
print(zzzzzz.x) --! attempt to index a nil value \(global 'zzzzzz'\)\nnothing has been assigned to 'zzzzzz'
---
print(string.fromat("%d", 1)) --! \(field 'fromat'\)\ndid you mean format\?
---
print(unpack({1})) --! table.unpack
---
print(json.encode(1)) --! require\("json"\)
---
local rows = {}
for _ in pairs(rosw) do end --! bad argument #1 to 'pairs' \(table expected, got nil\)\ndid you mean rows
---
for k, v in {1, 2} do end --! attempt to call a table value.*pairs\(t\)
---
local name
print("a" ..
  name) --! attempt to concatenate a nil value \(local 'name'\)
---
local big = 1 << 60
print(big.x) --! attempt to index a number value \(local 'big'\)
---
local big = 1 << 60
big() --! attempt to call a number value \(local 'big'\)
---
local t = {}
t:missing() --! \(method 'missing'\)
---
print(1 // 0) --! divide by zero
---
print(string.format("%lu", 1)) --! invalid conversion '%l'.*64 bits
---
error("100% wrong") --! ^100% wrong\n
---
error("bare", 0) --! ^bare\n
---
error({}) --! error object is a table value
---
error(setmetatable({}, {__tostring = function() return "told" end})) --! ^told\n
---
local function check(n) error("the caller's fault", 2) end
check(1) --! the caller's fault
---
coroutine.wrap(function()
  error("inside") --! ^inside\n
end)()
---
local function endless() return 1 + endless() end --! ^stack overflow\n.*without end
endless()
---
local t = setmetatable({}, {__index = function(t, k) return t[k] end}) --! ^stack overflow\n
print(t.x)
---
local t = {}
setmetatable(t, {__index = t})
print(t.x) --! chain too long
---
require("jsno") --! ^module 'jsno' not found\ndid you mean json\?
---
require("json.lua") --! leave the ending out
---
io.stdout:seek("start") --! invalid option 'start'.*set, cur and end
---
dofile("/no/such/file") --! cannot open /no/such/file: No such file
---
print(pcall(error, "a caught error is no error"))
