--- Save a timeline of threads' states, CPUs and wake-ups, for Perfetto.
---
--- The calls of any sites that you name are slices on their threads. Open the file at ui.perfetto.dev.
---
---   gtr run timeline --save run.pftrace -- ./server
---   gtr run timeline syscall:fsync uprobe:./server:handle --save run.pftrace -p 181 -d 5
---
--- @area CPU
local tasks, tool = require("tasks"), require("tool")

local to = tool.end_site()
local timeline = output.timeline("calls")
if not (timeline and timeline:file()) then tool.usage("name a .pftrace file to save, as in --save run.pftrace") end

local RUNNABLE, SLEEPING, UNINTERRUPTIBLE, DEAD = 0, 1, 2, 16
local TASK_NOLOAD, PID_MAX_LIMIT = 0x400, 1 << 22
local everywhere, shows_idle = { scope = "system" }, not scoped()
local switch, wakeup = event("switch"), event("wakeup")
timeline:switches(switch)
timeline:wakeups(wakeup)

-- A task outside gtr's pid namespace has no id.
local function is_shown(t) return tasks.is_wanted(t) and tid(t) ~= 0 end

-- All other tasks appear as one thread for each CPU, whose id no real thread can have. In a trace of only some tasks,
-- that includes the idle task, since the switches between the others are not seen.
local function thread(t)
  if is_shown(t) or shows_idle and t.pid == 0 then
    return { pid = pid(t), tid = tid(t), comm = comm(t), prio = t.prio }
  end
  return { pid = PID_MAX_LIMIT, tid = PID_MAX_LIMIT + cpu(), comm = "[not traced]", prio = 120 }
end

local function state_of(t, how, state)
  if not is_shown(t) then return SLEEPING end
  if how ~= "blocked" then return how == "dead" and DEAD or RUNNABLE end
  -- A kernel thread that waits for work is uninterruptible only in name.
  if state & TASK_NOLOAD ~= 0 then return SLEEPING end
  return state & 0xf ~= 0 and state & 0xf or UNINTERRUPTIBLE
end

tasks.on_switch(function(prev, next, how, state)
  if shows_idle or is_shown(prev) or is_shown(next) then
    switch:emit{ prev = thread(prev), next = thread(next), state = state_of(prev, how, state) }
  end
end)

-- A thread that keeps its CPU for the whole run causes no switch.
probe("profile:hz:20", function()
  if is_shown(task()) then switch:emit{ prev = thread(task()), next = thread(task()), state = RUNNABLE } end
end)

local function wake(t)
  wakeup:emit{ waker = thread(task()), woken = thread(t), woken_cpu = t.thread_info.cpu, interrupt = in_interrupt() }
end

-- Only sched_waking is sure to fire in the waker. But it can come before the thread has left its CPU, and Perfetto
-- would then show the wait that follows as sleep. Such a wake-up is put off until sched_wakeup.
local early = map { name = "early wake-ups" }
probe({ "rawtracepoint:sched_waking", "rawtracepoint:sched_wakeup_new" }, function(args)
  if not is_shown(args.p) then return end
  if args.p.on_cpu ~= 0 then early[args.p] = true else wake(args.p) end
end, everywhere)
probe("rawtracepoint:sched_wakeup", function(args)
  if not early[args.p] then return end
  early[args.p] = nil
  wake(args.p)
end, everywhere)

if #arg > 0 or to then
  local sites, call = tool.sites(), event("call")
  -- An event's time less the span's length would be too late a start, if the thread were preempted between the two.
  span(to and { from = sites, to = to } or sites, function(_, ret, _, start)
    local ns = now() - start.time
    call:emit{
      name = func(), comm = comm(), start = start.time, ns = ns, ret = not to and try(ret) or nil, from = start.func,
    }
  end, { scope = "target", enter = function() return { time = now(), func = to and func() } end })
  call:on(function(e)
    timeline:slice{
      name = e.from and e.from .. " to " .. e.name or e.name, start = e.start, ns = e.ns,
      pid = e.pid, tid = e.tid, comm = e.comm, args = { ret = e.ret },
    }
  end)
end
