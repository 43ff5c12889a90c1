--- The builtins that probe functions call under gtr.test. Each answers from the firing that the test has made up.
local native = require("gtr.simulation")

local probes = {}

local DEFAULTS = {
  pid = 1000, ppid = 1, uid = 0, gid = 0, cgroup = 1, cpu = 0, comm = "test", kstack = "", ustack = "",
}

--- Returns a copy of a test's firing, with the defaults filled in.
---@param firing gtr.Firing?
---@return gtr.Firing
function probes.complete(firing)
  local complete = { args = {} }
  for _, fields in ipairs { DEFAULTS, firing or {} } do
    for name, value in pairs(fields) do complete[name] = value end
  end
  complete.tid = complete.tid or complete.pid
  return complete
end

--- What host code finds in the kernel, in place of a firing.
probes.kernel = { args = {}, kvar = {}, kaddr = {}, cgroup_path = {}, tasks = {} }

local ALSO_ON_HOST = { kvar = true, kaddr = true, container_of = true, cgroup_path = true }

--- Returns the firing and the site of the probe that is running.
local function current(name)
  local firing, site = native.firing()
  if not firing and ALSO_ON_HOST[name] then return probes.kernel end
  if not firing then error(name .. "() works only in a probe function", 4) end
  return firing, site
end

local function given(name)
  local value = current(name)[name]
  if value == nil then error(("the probe calls %s(): give the firing a field %s"):format(name, name), 3) end
  return value
end

--- Truncates a builtin's result as the kernel does, by default at the length that the compiler uses.
local function text(name, value, most)
  if type(value) ~= "string" then return nil end
  most = most or native.default(name, 2)
  return #value > most and value:sub(1, most) .. "..." or value
end

--- Searches `struct` and the structs that it points to for one whose field at `path` is `member`.
local function find_container(struct, member, path, seen)
  if type(struct) ~= "table" or seen[struct] then return nil end
  seen[struct] = true
  local field = struct
  for name in path:gmatch("[^.]+") do field = type(field) == "table" and field[name] or nil end
  if field == member then return struct end
  for _, inner in pairs(struct) do
    local found = find_container(inner, member, path, seen)
    if found then return found end
  end
end

local function container_of(member, struct, path)
  if member == nil then return nil end
  local firing = current("container_of")
  -- The firing and its args are not structs, though they may have a field of the same name.
  local seen = { [firing] = true, [firing.args] = true }
  for _, fields in ipairs { firing.args, firing } do
    for _, root in pairs(fields) do
      local found = find_container(root, member, path, seen)
      if found then return found end
    end
  end
  error(("the probe calls container_of(): put the %s that has this %s in the firing"):format(struct, path), 2)
end

--- Copies a struct. A test does not say which tables are pointers, so this follows all but those that lead back.
local function deref(struct, within)
  if type(struct) ~= "table" then return struct end
  if within[struct] then return nil end
  local copy = {}
  within[struct] = true
  for name, value in pairs(struct) do copy[name] = deref(value, within) end
  within[struct] = nil
  return copy
end

local name_in_enum = nameof

local function name_of(x, enum)
  if type(x) == "string" then return x end
  if enum or not native.firing() then return name_in_enum(x, enum) end
  return (native.firing().nameof or {})[x] or tostring(x)
end

--- Iterates over a list's head, which in a test is a Lua list of the entries.
local function list(head)
  local i = 0
  return function()
    i = i + 1
    return head[i]
  end
end

local function swapper(size)
  return function(x) return (string.unpack(">I" .. size, string.pack("<j", x))) end
end

local function container(of)
  local described = (of or current("container")).container or {}
  return native.container(type(described) == "string" and { name = described } or described)
end

local builtins = {
  container = container, charge_to = function() current("charge_to") end,
  site = function() return select(2, current("site")) end,
  func = function() return select(2, current("func")):match("[^:]*$") end,
  in_interrupt = function() return current("in_interrupt").in_interrupt == true end,
  traced = function() return current("traced").traced ~= false end,
  str = function(p, most, length)
    return text("str", type(p) == "string" and p:match("[^\0]*"):sub(1, length and math.max(length, 0)), most)
  end,
  argv = function(...)
    local p, most = ...
    if select("#", ...) == 0 then p = given("argv") end
    return text("argv", p and table.concat(p, " "), most)
  end,
  path = function(file, most) return text("path", file and file.path, most) end,
  ip = function(x) return math.type(x) and ("%d.%d.%d.%d"):format(string.pack("<j", x):byte(1, 4)) or x end,
  deref = function(p) return deref(p, {}) end, nameof = name_of,
  container_of = container_of, ntohs = swapper(2), ntohl = swapper(4), ksym = tostring, usym = tostring,
  within = function(address, pattern) return native.matches(pattern:match("[^:]*$"), address) end,
}
for name in ("pid tid ppid uid gid cgroup comm"):gmatch("%S+") do
  builtins[name] = function(t) return t and t[name] or given(name) end
end
for name in ("cpu task random kstack ustack"):gmatch("%S+") do builtins[name] = function() return given(name) end end
for name in ("reg kvar kaddr uvar uaddr vma cgroup_path"):gmatch("%S+") do
  builtins[name] = function(which) return given(name)[which] end
end
for name, range in pairs { signal = { 1, 64 }, override = { -4095, -1 } } do
  probes[name .. "s"] = {}
  builtins[name] = function(value)
    if current(name) and type(value) == "number" and (value < range[1] or value > range[2]) then
      error(("%s takes a number from %d to %d"):format(name, range[1], range[2]), 2)
    end
    table.insert(probes[name .. "s"], value)
  end
end
for name, fn in pairs(builtins) do _G[name] = native.opaque(fn) end
for name, fn in pairs {
  depth = function() return given("depth") end,
  goroutine = function() return current("frame.goroutine").goroutine end,
  arg = function(n) return current("frame.arg").args[n] or 0 end,
  result = function(n) return n == 1 and current("frame.result").ret or 0 end,
} do rawset(frame, name, native.opaque(fn)) end

--- What `code.functions`, `code.calls` and `code.function_at` return, by their argument.
probes.code = { functions = {}, calls = {}, function_at = {} }
code = { -- luacheck: ignore 121
  functions = function(pattern) return probes.code.functions[pattern] or {} end,
  calls = function(pattern) return probes.code.calls[pattern] or {} end,
  function_at = function(symbol) return probes.code.function_at[symbol] end,
}
rawset(kernel, "list", list)
rawset(kernel, "task", function(pid) return probes.kernel.tasks[pid or 0] end)

return probes
