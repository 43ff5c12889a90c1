--- Add up the time that threads spend off a CPU, by the stacks at which they left it.
---
--- That includes threads that were already off it when the run began, and those that are still off it at
--- each report. So a process that hangs shows where it does.
---
---   gtr run offcputime --save offcpu.svg -p 181 -d 30
---   gtr run offcputime --min 1 -- ./slow
---
--- @area CPU
local tasks, tool = require("tasks"), require("tool")

local min_ns, stack_key = tool.min_ns(0), tasks.stack_key()
local only_blocked = option("blocked", false, "count only blocked time, not the time after a preemption")

-- For each thread that is off its CPU: when it left, at which stacks, and up to when that has been counted.
local left, usecs = map(), sum()

local function departure()
  local time = now()
  return { time = time, counted = time, key = stack_key() }
end

local function is_long(away, time) return time - away.time >= min_ns end

local function add(away, time) usecs[away.key]:add((time - away.counted) // 1000) end

tasks.on_switch(function(prev, next, how)
  if tasks.is_wanted(prev) then
    left[prev] = (how == "blocked" or how == "preempted" and not only_blocked) and departure() or nil
  end
  local away = left[next]
  if not away then return end
  left[next] = nil
  charge_to(container(next))
  local time = now()
  if is_long(away, time) then add(away, time) end
end)

-- This comes first, so that it finds next to nothing when both iterators fire at the start.
local still_away = probe("iter:task", function(args)
  local away, time = left[args.task], now()
  if not (away and is_long(away, time)) then return end
  left[args.task].counted = time
  add(away, time)
end)

local function switches(t) return t.nvcsw + t.nivcsw end

probe("iter:task", function(args)
  local t = args.task
  local before = switches(t)
  if left[t] or t.on_cpu ~= 0 or t.exit_state ~= 0 or only_blocked and tasks.is_runnable(t) then return end
  local away = departure()
  -- If the thread has run meanwhile, its stacks were changing while they were read.
  if t.on_cpu == 0 and switches(t) == before then left[t] = away end
end)

tasks.report_stacks(usecs, function() still_away:run() end)
