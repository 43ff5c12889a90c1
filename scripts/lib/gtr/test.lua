--- Runs a script against made-up events, with no kernel. It works only under `gtr test`.
local found, native = pcall(require, "gtr.simulation")
if not found then error("gtr.test works only under the command gtr test", 2) end
local probes = require("gtr.test.probes")

---@class gtr.Firing
---@field args? table      by name or position; a table stands for a pointer to a struct, a string for one to chars
---@field ret? integer
---@field ns? integer      how long a call takes
---@field [string] any     what pid(), tid(), comm(), uid(), kstack() and the like give

local test = {
  --- The script's maps, shared records and aggregations, by their variables' names.
  ---@type table<string, any>
  state = native.states,
  --- The message of each fault so far.
  ---@type string[]
  faults = {},
  --- What exit() was given, once the script has called it.
  ---@type integer?
  status = nil,
}

local clock, timers, at_start, at_exit = 0, {}, {}, {}

--- Runs a function of the script's, and then delivers what probes have sent.
local function run(in_probe, fn, ...)
  local outcome, detail = native.run(in_probe, fn, ...)
  if outcome == "faulted" then table.insert(test.faults, detail) end
  if outcome == "exited" then test.status = test.status or detail end
  for deliver in probes.deliveries() do run(false, deliver) end
  return outcome == "returned", detail
end

local function add_timer(seconds, fn, period)
  table.insert(timers, { due = clock + math.floor(seconds * 1e9), fn = fn, period = period })
end

probes.define(function() return clock end, {
  exit = native.exit,
  on_start = function(fn) table.insert(at_start, fn) end,
  on_exit = function(fn) table.insert(at_exit, fn) end,
  after = function(seconds, fn) add_timer(seconds, fn) end,
  every = function(seconds, fn) add_timer(seconds, fn, math.floor(seconds * 1e9)) end,
  losses = function()
    return {
      events = 0, map_updates = 0, faults = #test.faults, skipped = 0, unpaired = 0, strings = 0, stacks = 0,
      untraced = 0,
    }
  end,
})

--- Runs a script's top level, and its on_start handlers. A test loads one script.
---@param script string a tool's name, or a path from the test's folder
---@param ... string|number its options and arguments
function test.load(script, ...)
  run(false, native.load(script, ...))
  for _, fn in ipairs(at_start) do
    if not test.status then run(false, fn) end
  end
end

--- Moves the clock, and runs the timers that come due.
---@param seconds number
function test.advance(seconds)
  local goal = clock + math.floor(seconds * 1e9 + 0.5)
  while not test.status do
    local first
    for _, timer in ipairs(timers) do
      if timer.due <= (first and first.due - 1 or goal) then first = timer end
    end
    if not first then break end
    clock, first.due = first.due, first.period and first.due + first.period or math.huge
    if not run(false, first.fn) then first.period = nil end
  end
  clock = goal
end

local function run_probe(fn, ...)
  if not test.status then return run(true, fn, ...) end
end

--- Fires the probes at one site.
---@param site string
---@param firing? gtr.Firing
function test.fire(site, firing)
  if not probes.fire(site, firing or {}, run_probe) then error("the script has no probe at " .. site, 2) end
end

--- Makes one call: its entry, `ns` on the clock, and its return.
---@param site string the entry's
---@param firing? gtr.Firing
function test.call(site, firing)
  firing = firing or {}
  local any, finish = probes.enter(site, firing, run_probe)
  test.advance((firing.ns or 0) / 1e9)
  if not (finish() or any) then error("the script has no probe or span at " .. site, 2) end
end

--- Ends the run as gtr would: the last part of each interval, on_exit, and what was never read.
function test.finish()
  for _, timer in ipairs(timers) do
    if timer.period then run(false, timer.fn) end
  end
  for _, fn in ipairs(at_exit) do run(false, fn) end
  native.print_unread()
end

--- Returns what was printed since the last call.
---@return string
function test.output() return native.output() end

--- Fails the test unless two values are equal.
---@param got any
---@param want any
function test.equal(got, want)
  if got ~= want then error(("got %s, want %s"):format(probes.show(got), probes.show(want)), 2) end
end

--- Declares a case. Each runs in a fresh Lua state, in which the file's top level runs again.
---@param name string
---@param fn fun()
function test.case(name, fn) native.case(name, fn) end

return test
