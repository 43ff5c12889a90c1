--- What scripts that gtr has translated from bpftrace's language need as they run.
---
--- The constructors of maps and types, and `run`, are for the script's top level. The other functions are for
--- probes, and do what the builtin of that name does in bpftrace. Those that print or clear leave the work to host
--- code, which does it in the order of the calls.

local maps = require("bpftrace.maps")
local out = require("bpftrace.output")
local times = require("bpftrace.times")
local types = require("bpftrace.types")

---@class bpftrace : bpftrace.types, bpftrace.operations
local bt = {}
for name, v in pairs(types.public) do bt[name] = v end
for name, v in pairs(require("bpftrace.operations")) do bt[name] = v end
for name, v in pairs(maps.public) do bt[name] = v end

local JSON = output.is_json()
local settings = { max_cat_bytes = 10240 }

--- Returns a function for probes, which has host code call `handler` with the same arguments.
---@param name string
---@param handler fun(e: table)
local function on_host(name, handler)
  local requests = event(name)
  requests:on(handler)
  return function(...) requests:emit{ ... } end
end

--- Pairs a value with its type, for `print` and `printf`.
---@param T bpftrace.Type
function bt.as(T, v) return { type = T.id, value = v } end

local function any_has_type(...)
  for i = 1, select("#", ...) do
    if type((select(i, ...))) == "table" then return true end
  end
  return false
end

local printf_on_host = on_host("printf", function(e) out.printf(e, 1) end)
local print_on_host = on_host("print", function(e) out.value(e[1]) end)

--- Prints by a format of gtr's `printf`.
---@param format string
function bt.printf(format, ...)
  if JSON or any_has_type(...) then printf_on_host(format, ...) else printf(format, ...) end
end

--- Prints a value and a newline.
function bt.print(v)
  if JSON or any_has_type(v) then print_on_host(v) else print(v) end
end

--- Prints a message with its place in the script. Takes that place, a format and its arguments.
bt.errorf = on_host("errorf", function(e) out.report("error", e[1], out.format(e, 2)) end)
--- Is like `errorf`.
bt.warnf = on_host("warnf", function(e) out.report("warn", e[1], out.format(e, 2)) end)

--- Ends the run with a message, unless something holds.
---@param place string
---@param holds boolean
function bt.assert(place, holds, message)
  if not holds then
    bt.errorf(place, "assert failed: %s", message)
    exit(1)
  end
end

--- Prints the time, by a format of `strftime` if one is given.
bt.time = on_host("time", function(e) out.text("time", times.format("time", e[1] or "%H:%M:%S\n", e.time)) end)

--- Prints the start of a file, whose name is made by a format and its arguments.
bt.cat = on_host("cat", function(e)
  local name = out.format(e, 1)
  local file, problem = io.open(name, "rb")
  if not file then
    return out.complain(("ERROR: failed to open file '%s' (%s)"):format(name, problem:match("[^:]*$"):sub(2)))
  end
  out.traced("cat", file:read(settings.max_cat_bytes) or "")
  file:close()
end)

--- Runs a shell command, which is made by a format and its arguments, and prints its output.
bt.system = on_host("system", function(e)
  local command = assert(io.popen(out.format(e, 1)))
  out.text("syscall", command:read("a"), "\n")
  command:close()
end)

local join_on_host = on_host("join", function(e) out.traced("join", e[1], "\n") end)

--- Prints the strings of an array that ends in NULL.
---@param array integer its address
---@param separator? string
function bt.join(array, separator)
  local MOST_BYTES, MOST_STRINGS = 4096, 16
  local joined = ""
  if (separator or " ") == " " then
    joined = argv(array, MOST_BYTES) or ""
  else
    for i = 0, MOST_STRINGS - 1 do
      local part = str(try(cast("long *", array)[i], 0), 1023) or ""
      if part == "" then break end
      joined = i == 0 and part or joined .. separator .. part
    end
  end
  if JSON then join_on_host(joined) else print(joined) end
end

--- Returns a function for probes, which has host code call `action` on a map.
---@param name string
---@param action fun(m: bpftrace.Map, top?: integer, divisor?: integer)
local function on_map(name, action)
  local request = on_host(name, function(e) action(maps.by_number[e[1]], e[2], e[3]) end)
  local known = maps.by_object
  return function(m, ...) request(known[m].number, ...) end
end

--- Prints a map. It may be followed by the number of entries to show, and by a divisor for the values.
bt.print_map = on_map("print_map", function(m, top, divisor) out.map(m, maps.read(m), top, divisor) end)
--- Is `print_map` and `clear` in one step, so that an aggregation loses no update between the two.
bt.drain = on_map("drain", function(m, top, divisor) out.map(m, maps.drain(m), top, divisor) end)
--- Removes all keys of a map.
bt.clear = on_map("clear", maps.drain)
--- Sets all values of a map to zero.
bt.zero = on_map("zero", maps.zero)

--- Returns a function for probes, which gives the nanoseconds since tracing began.
---@return fun(): integer
function bt.stopwatch()
  local started = shared({ at = 0 }, { name = "elapsed" })
  probe("self:begin", function() started.at = now() end)
  return function() return now() - started.at end
end

--- Returns a positional parameter as a number, or 0 if it is not given.
---@param n integer
---@return integer
function bt.parameter(n)
  local text = arg[n] or "0"
  local sign, octal = text:match("^(%-?)0(%d+)$")
  local number = octal and tonumber(sign .. octal, 8) or math.tointeger(tonumber(text))
  return number or error(("argument %d must be an integer, and is '%s'"):format(n, text), 2)
end

--- Says how many probes there are, if that is given, and prints the maps at the end.
---@param options { probes?: integer, print_maps?: boolean, max_cat_bytes?: integer }
function bt.run(options)
  settings.max_cat_bytes = options.max_cat_bytes or settings.max_cat_bytes
  if options.probes then on_start(function() out.attached(options.probes) end) end
  on_exit(function()
    out.finish()
    local all = table.move(maps.by_number, 1, #maps.by_number, 1, {})
    table.sort(all, function(a, b) return a.name < b.name end)
    for _, m in ipairs(all) do
      -- gtr itself would print an aggregation that has not been read.
      local entries = maps.read(m)
      if #entries > 0 and options.print_maps ~= false then out.map(m, entries) end
    end
  end)
end

return bt
