-- Shapes that gopher-lua's compiler or interpreter gets wrong when it meets them itself.
local function f(...) return ... end

-- Assignment.
local a, b = 1, 2
a, b = b, a
print(a, b)
local x = 1
x = (f() or 2) and x
print(x)
print((function(p, q) q = (f(p, q)) p = f(q + 1, p) return p, q end)(3, 4))
print((function(...) local first, second = 1, 2 first = (...) return first, second end)(9))
local t, i = {}, 1
i, t[i] = i + 1, "first"
print(i, t[1], t[2])
print(pcall(function(other) ("text").field = 1 end, {}))

-- Closures stay tied to live locals, and come loose from dead ones.
local count = 0
local function bump() count = count + 1 end
pcall(error, "caught")
bump()
goto over
::over::
bump()
print(count)
local kept
while true do
  do local inner = "inner" kept = function() return inner end break end
end
local reuse, more = "reused", "more"
print(kept(), reuse, more)
pcall(function() local dying = "dying" kept = function() return dying end error("x") end)
f(1, 2, 3, 4, 5)
print(kept())
local made, n = {}, 0
::again::
do
  local copy = n
  made[#made + 1] = function() return copy end
  n = n + 1
  if n < 3 then goto again end
end
print(made[1](), made[2](), made[3]())

-- Constructors and locals.
print(#{1, x = f(7, 8)}, #{f(1, 2), f(3, 4)}, #{(f(1, 2))})
local long = load("local f = ... return {" .. ("f(1), "):rep(100) .. "y = 2, " .. ("0, "):rep(30000) .. "f(5, 6)}")(f)
print(#long, long.y, long[100], long[101], long[30102])
local g = "outer"
local g = function() return g end
print(g())
print((function(...) return arg == _G.arg end)())

-- Literals and constants.
print(("%x"):format(0xffffffff81000000), 010, 9007199254740992 + 1, 0x.8p1 == 1, -0x8000000000000000)

-- A loop or a label that starts with a jump.
for _ = 1, 2 do
  repeat break until false
  while true do break end
  local turns = 0
  repeat if false then turns = 100 end turns = turns + 1 until turns > 2
  while not nil do if true then else turns = 100 end turns = turns + 1 if turns > 5 then break end end
  print(turns)
end

-- Long chains hold no more registers than short ones.
print(load("local x = ... return x" .. (" + x - 1"):rep(1000))(2))
print(load("local x = ... return " .. ("x .. "):rep(150) .. "x")("a"))
local branches = {}
for j = 1, 500 do branches[j] = ("n == %d then return 'is %d'"):format(j, j) end
print(load("local n = ... if " .. table.concat(branches, " elseif ") .. " end")(499))

-- More constants than a function keeps for itself.
local stores = {}
for j = 1, 3000 do stores[j] = ("t.key%d = %d.5"):format(j, j) end
print(pcall(load("local t = {} " .. table.concat(stores, " ") .. [[
  for j = 2, 3 do t[j] = t.key3000 .. "late" end
  print(t[3], t.key1, t.key2999 == 2999.5 and "same" or "other")
  return t.absent.field]], "=many")))

-- Depth.
local function depth(k) return k == 0 and 0 or 1 + depth(k - 1) end
print(depth(150000))
local function down(k) if k == 0 then return "bottom" end return down(k - 1) end
print(down(300000))
local function endless() pcall(f) return 1 + endless() end
print(pcall(endless))
print(xpcall(endless, function(problem) return "handled " .. problem end))
print((xpcall(error, error)))
print(select("#", table.unpack({}, 1, 200000)))

-- Metamethods follow 5.4's rules.
local same = setmetatable({}, {__eq = function() return 1 end, __lt = function() return 1 end, __len = function() return "long" end})
print(same == {}, {} ~= same, same == 1, same < 1, 1 < same, same <= same, #same)
for key, value in pairs(setmetatable({}, {__pairs = function() return next, {answer = 42} end})) do print(key, value) end

-- Environments.
print(load("local print = print _ENV = {v = 1} w = 2 return v, _ENV.w, type")())
print(load("return v", "chunk", "t", {v = "given"})(), pcall(load("v = 1", "=c", "t", setmetatable({}, {__newindex = error}))) == false)

-- A script's own try is an ordinary function.
local function try(...) return select("#", ...), ... end
print(try(f(1, 2)), pcall(function(...) return try(...) end, 4, 5))
