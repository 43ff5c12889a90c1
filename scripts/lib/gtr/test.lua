--- Runs a script against made-up events, with no kernel. It works only under `gtr test`.
local found, native = pcall(require, "gtr.simulation")
if not found then error("gtr.test works only under the command gtr test", 2) end
local probes = require("gtr.test.probes")

---@class gtr.Firing
---@field args? table      by name or position; a table stands for a pointer to a struct, a string for one to chars
---@field ret? integer
---@field ns? integer      how long a call takes
---@field during? fun()    runs inside a call, and may fire other sites
---@field [string] any     what pid(), tid(), comm(), uid(), kstack() and the like give

local test = {
  --- The script's maps, shared records and aggregations, by their variables' names.
  ---@type table<string, any>
  state = native.states,
  --- The message of each fault so far.
  ---@type string[]
  faults = native.faults,
  --- The kernel's variables by name, as `kvar` gives them to host code.
  ---@type table<string, any>
  kvar = probes.kernel.kvar,
  --- The kernel's addresses by name, as `kaddr` gives them to host code.
  ---@type table<string, integer>
  kaddr = probes.kernel.kaddr,
  --- The processes by pid, as `kernel.task` gives them. gtr's own is at 0.
  ---@type table<integer, table>
  tasks = probes.kernel.tasks,
  --- The results of `code.functions`, `code.calls` and `code.function_at`, in tables of those names, by argument.
  ---@type table<string, table<string, any>>
  code = probes.code,
  --- What probes have given to signal() so far.
  ---@type (string|integer)[]
  signals = probes.signals,
  --- What probes have given to override() so far.
  ---@type integer[]
  overrides = probes.overrides,
  --- What exit() was given, once the script has called it.
  ---@type integer?
  status = nil,
}

--- Takes one step of the run, and then updates `status`.
local function step(fn, ...)
  local result = fn(...)
  test.status = native.status()
  return result
end

--- Runs a script's top level, and then its on_start handlers.
---@param script string a tool's name, or a path from the test file's directory
---@param ... string|number its options and arguments
function test.load(script, ...) step(native.load, script, ...) end

--- Advances the clock, and runs the timers that become due.
---@param seconds number|string a string has a unit, as in "2m"
function test.advance(seconds) step(native.advance, seconds) end

--- Runs the probes at one site.
---@param site string
---@param firing? gtr.Firing
function test.fire(site, firing)
  if not step(native.fire, site, probes.complete(firing)) then error("the script has no probe at " .. site, 2) end
end

--- Simulates one call: fires its entry, runs `during`, advances the clock until `ns` have passed, and fires its return.
---@param site string the site of the entry
---@param firing? gtr.Firing
function test.call(site, firing)
  if not step(native.call, site, probes.complete(firing)) then
    error("the script has no probe or span at " .. site, 2)
  end
end

--- Sets what an iterator gives when a loaded script attaches to it, and at each `handle:run()`.
---@param site string such as "iter:task"
---@param firings gtr.Firing[]
function test.objects(site, firings)
  local complete = {}
  for i, firing in ipairs(firings) do complete[i] = probes.complete(firing) end
  native.objects(site, complete)
end

--- Ends the run. That runs each every() once more, then on_exit, and prints the aggregations that were never read.
function test.finish() step(native.finish) end

--- Keeps gtr test from compiling the scripts that this file loads.
function test.skip_compiling() native.skip_compiling() end

--- Returns what the script has printed since the last call.
---@return string
function test.output() return native.output() end

local function show(value) return type(value) == "string" and require("json").encode(value) or tostring(value) end

--- Fails the test unless two values are equal.
---@param got any
---@param want any
function test.equal(got, want)
  if got ~= want then error(("got %s, want %s"):format(show(got), show(want)), 2) end
end

--- Declares a case. Each runs in a fresh Lua state, in which the file's top level runs again.
---@param name string
---@param fn fun()
function test.case(name, fn) native.case(name, fn) end

return test
