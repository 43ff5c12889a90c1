--- The probe side of gtr.test: what probe functions call, answered from a made-up firing.
local native = require("gtr.simulation")

local probes = {}

local declared, waiting = {}, {}
local current ---@type table? the firing under way, with its site

local RETURNS = { syscall = "sysret", kprobe = "kretprobe", fentry = "fexit", uprobe = "uretprobe" }
local DEFAULTS = {
  pid = 1000, ppid = 1, uid = 0, gid = 0, cgroup = 1, cpu = 0, comm = "test", kstack = "", ustack = "",
}
local INTEGERS = {
  int = "i4", s32 = "i4", s16 = "i2", short = "i2", s8 = "i1",
  ["unsigned int"] = "I4", u32 = "I4", u16 = "I2", u8 = "I1",
}

local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, field in pairs(value) do result[key] = copy(field) end
  return result
end

---@param value any
---@return string
function probes.show(value) return type(value) == "string" and require("json").encode(value) or tostring(value) end

--- Iterates over what probes have sent to the host, as functions to call.
function probes.deliveries()
  return function() return table.remove(waiting, 1) end
end

--- Makes a host function take effect only after the probe that calls it has ended.
local function deferred(fn)
  return function(...)
    if not current then return fn(...) end
    local values = copy(table.pack(...))
    table.insert(waiting, function() fn(table.unpack(values, 1, values.n)) end)
  end
end

local function declare(sites, entry)
  entry.sites = type(sites) == "table" and sites or { sites }
  table.insert(declared, entry)
  return { detach = function() entry.sites = {} end }
end

local function given(name)
  if not current then error(name .. "() works only in a probe function", 3) end
  local value = current.firing[name]
  if value == nil then value = name == "tid" and given("pid") or DEFAULTS[name] end
  if value == nil then error(("the probe calls %s(): give the firing a field %s"):format(name, name), 3) end
  return value
end

local function with_header(fields, clock)
  local e = copy(fields)
  local header = { time = clock(), cpu = given("cpu"), pid = given("pid"), tid = given("tid"), site = current.site }
  for name, value in pairs(header) do
    if e[name] == nil then e[name] = value end
  end
  return e
end

local function new_event(name, clock)
  local handlers = {}
  return {
    on = native.opaque(function(_, fn) table.insert(handlers, fn) end),
    emit = native.opaque(function(_, fields)
      local plain, e = copy(fields or {}), with_header(fields or {}, clock)
      if #handlers == 0 then table.insert(waiting, function() output.record(name, plain) end) end
      for _, fn in ipairs(handlers) do table.insert(waiting, function() fn(e) end) end
    end),
  }
end

local function text(value, most)
  if type(value) ~= "string" then return nil end
  return #value > most and value:sub(1, most) .. "..." or value
end

local function swapper(size)
  return function(x) return (string.unpack(">I" .. size, string.pack("<j", x))) end
end

local function builtins(clock)
  local all = {
    now = clock, print = deferred(print), printf = deferred(printf),
    event = function(name) return new_event(name, clock) end,
    probe = function(sites, fn) return declare(sites, { fn = native.freeze(fn) }) end,
    span = function(sites, fn, opts)
      local enter = opts and opts.enter and native.freeze(opts.enter)
      return declare(sites, { fn = native.freeze(fn), span = true, enter = enter })
    end,
    sample = function(sites, opts)
      local filter = opts.filter and native.freeze(opts.filter)
      return declare(sites, { fn = native.opaque(function(...)
        local data = not filter or filter(...)
        local s = with_header({ comm = given("comm"), args = ..., data = data ~= true and data or nil }, clock)
        if data and opts.on then table.insert(waiting, function() opts.on(s) end) end
      end) })
    end,
    counter = function(name) return { read = native.opaque(function() return current and given(name) or 0 end) } end,
    site = function() return current.site end,
    func = function() return current.site:match("[^:]*$") end,
    traced = function() return current.firing.traced ~= false end,
    str = function(p, most) return text(type(p) == "string" and p:match("[^\0]*"), most or 256) end,
    buf = function(p, size, most) return text(size >= 0 and type(p) == "string" and p:sub(1, size), most or 4096) end,
    argv = function(p, most) return text(p and table.concat(p, " "), most or 1024) end,
    path = function(file, most) return text(file and file.path, most or 1024) end,
    cast = function(name, x)
      if type(x) == "boolean" then x = x and 1 or 0 end
      if name:find("*", 1, true) then return x ~= 0 and x or nil end
      return INTEGERS[name] and string.unpack("<" .. INTEGERS[name], string.pack("<j", x or 0)) or x or 0
    end,
    ip = function(x) return math.type(x) and ("%d.%d.%d.%d"):format(string.pack("<j", x):byte(1, 4)) or x end,
    ntohs = swapper(2), ntohl = swapper(4), ksym = tostring, usym = tostring,
    within = function(address, pattern) return native.matches(pattern:match("[^:]*$"), address) end,
  }
  for name in ("pid tid ppid uid gid cgroup comm"):gmatch("%S+") do
    all[name] = function(t) return t and t[name] or given(name) end
  end
  for name in ("cpu task random kstack ustack"):gmatch("%S+") do all[name] = function() return given(name) end end
  for name in ("reg kvar kaddr"):gmatch("%S+") do all[name] = function(which) return given(name)[which] end end
  return all
end

--- Replaces the builtins that need a kernel.
---@param clock fun(): integer
---@param more table<string, function>
function probes.define(clock, more)
  for _, group in ipairs { builtins(clock), more } do
    for name, fn in pairs(group) do _G[name] = native.opaque(fn) end
  end
  _G.kernel.has_site = function() return true end
end

local function is_at(entry, site)
  for _, pattern in ipairs(entry.sites) do
    if site and native.matches(pattern, site) then return true end
  end
  return false
end

--- Runs fn as a probe. What it sends is delivered once `current` is nil again.
local function in_firing(site, firing, run, fn, ...)
  local function traced_call(...)
    current = { site = site, firing = firing }
    local _ <close> = setmetatable({}, { __close = function() current = nil end })
    return fn(firing.args or {}, ...)
  end
  return run(traced_call, ...)
end

--- Runs the plain probes at a site, and tells whether there were any.
---@return boolean
function probes.fire(site, firing, run)
  local any = false
  for _, entry in ipairs(declared) do
    if not entry.span and is_at(entry, site) then
      any = true
      in_firing(site, firing, run, entry.fn, firing.ret)
    end
  end
  return any
end

--- Runs all at a call's entry. Returns whether there was any, and what does the same at its return.
---@return boolean, fun(): boolean
function probes.enter(site, firing, run)
  local any, open = false, {}
  for _, entry in ipairs(declared) do
    if is_at(entry, site) then
      local returned, saved = true, nil
      if entry.enter or not entry.span then returned, saved = in_firing(site, firing, run, entry.enter or entry.fn) end
      any, open[entry] = true, entry.span and returned and saved ~= false and { saved = saved } or nil
    end
  end
  local kind, name = site:match("^([^:]*)(.*)")
  local return_site = RETURNS[kind] and RETURNS[kind] .. name
  return any, function()
    local returns = false
    for _, entry in ipairs(declared) do
      if open[entry] then
        in_firing(site, firing, run, entry.fn, firing.ret or 0, firing.ns or 0, open[entry].saved)
      elseif not entry.span and is_at(entry, return_site) then
        returns = true
        in_firing(return_site, firing, run, entry.fn, firing.ret or 0)
      end
    end
    return returns
  end
end

return probes
