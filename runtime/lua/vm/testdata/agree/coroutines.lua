local function run(body)
  local co = coroutine.create(body)
  repeat print(coroutine.resume(co, "sent")) until coroutine.status(co) == "dead"
  print(coroutine.resume(co))
end

run(function() return pcall(function() error(coroutine.yield("in pcall")) end) end)
run(function() for v in function(_, last) return not last and coroutine.yield("in iterator") or nil end do print(v) end end)
run(function() return setmetatable({}, {__index = function(_, key) return coroutine.yield(key) end}).key end)
run(function() return 1 + setmetatable({}, {__add = function() return coroutine.yield("in add") end}) end)
run(function() local _ <close> = setmetatable({}, {__close = function() coroutine.yield("in close") end}) return 1, nil end)
run(function() return coroutine.resume((coroutine.running())) end)
run(function()
  local outer = coroutine.running()
  return coroutine.wrap(function() return coroutine.status(outer), coroutine.isyieldable(), pcall(coroutine.close, outer) end)()
end)
run(function() local function endless() return 1 + endless() end endless() end)

print(select(2, coroutine.running()), coroutine.isyieldable(), pcall(coroutine.yield))
print(pcall(function() coroutine.wrap(function() error("inside") end)() end))
print(pcall(function() local once = coroutine.wrap(print) once("once") once() end))
local function nest() return coroutine.wrap(nest)() end
print((select(2, pcall(nest))):match("C stack overflow$"))

local function closer(name) return setmetatable({}, {__close = function(_, problem) print("closed", name, problem) end}) end
local waiting = coroutine.create(function() local _ <close> = closer("a") pcall(function() local _ <close> = closer("b") coroutine.yield() end) end)
coroutine.resume(waiting)
print(coroutine.close(waiting), coroutine.status(waiting))
local failed = coroutine.create(function() local _ <close> = closer("c") error("died", 0) end)
print(coroutine.resume(failed))
print(coroutine.close(failed))
print(coroutine.close(failed))
