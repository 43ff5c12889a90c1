--- Add up the time that threads spend blocked, by the stacks that wake them.
---
--- offcputime shows where a thread waits, and this shows what it waited for. With a command or -p, the
--- waker may be any task. A wake-up from an interrupt has the name [interrupt], and no user stack.
---
---   gtr run wakeuptime --save wakers.svg -p 181 -d 30
---   gtr run wakeuptime --kernel-stacks --min 10 -- ./slow
---
--- @area CPU
local tasks, tool = require("tasks"), require("tool")

local min_ns, stack_key = tool.min_ns(0), tasks.stack_key()
local blocked, usecs = map(), sum()

tasks.on_switch(function(prev, next, how)
  if how == "blocked" and tasks.is_wanted(prev) then blocked[prev] = now() end
  -- A wake-up that overtakes the switch finds no entry, and leaves this one behind.
  if blocked[next] then blocked[next] = nil end
end)

-- Threads that are blocked when the run begins count from then on.
probe("iter:task", function(args)
  local t = args.task
  if t.on_cpu == 0 and t.exit_state == 0 and not tasks.is_runnable(t) and not blocked[t] then blocked[t] = now() end
end)

-- Unlike sched_wakeup, this tracepoint always fires in the waker.
probe("rawtracepoint:sched_waking", function(args)
  local since = blocked[args.p]
  if not since then return end
  blocked[args.p] = nil
  local ns = now() - since
  if ns < min_ns then return end
  local key = stack_key(in_interrupt())
  key.target = comm(args.p)
  charge_to(container(args.p))
  usecs[key]:add(ns // 1000)
end, { scope = "system" })

tasks.report_stacks(usecs)
