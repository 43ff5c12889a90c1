--- Traces tasks and the scheduler.
local report, tool = require("report"), require("tool")

local tasks = {}

local TASK_RUNNING, TASK_DEAD = 0, 0x80
local MAX_DEPTH = 1023 -- of ustack
local everywhere = { scope = "system" }

--- Tells whether a task is in scope, and is not a CPU's idle task.
---@param t any a struct task_struct *
---@return boolean
function tasks.is_wanted(t) return t.pid ~= 0 and traced(t) end

--- Tells whether a task runs, or waits only for a CPU.
---@param t any a struct task_struct *
---@return boolean
function tasks.is_runnable(t) return t.__state == TASK_RUNNING end

--- Calls `fn(prev, next, how, state)` in the kernel at each context switch, while `prev` is still
--- the current task. `how` says why `prev` leaves the CPU: "preempted", "blocked" or "dead". If it is
--- blocked, `state` has the kernel's TASK_ flags for it.
---@param fn fun(prev: any, next: any, how: string, state: integer)
function tasks.on_switch(fn)
  probe("rawtracepoint:sched_switch", function(args)
    local state = args.prev_state
    -- That state is out of date if a signal or a wake-up has kept the task from going to sleep.
    local runnable = args.preempt or state == TASK_RUNNING or tasks.is_runnable(args.prev)
    fn(args.prev, args.next, runnable and "preempted" or state & TASK_DEAD ~= 0 and "dead" or "blocked", state)
  end, everywhere)
end

--- Calls `fn(t, ns)` in the kernel when the task `t` gets a CPU. `ns` is how long it waited for one.
---@param fn fun(t: any, ns: integer)
function tasks.on_run_queue_wait(fn)
  local queued = map { name = "queued" }

  probe({ "rawtracepoint:sched_wakeup", "rawtracepoint:sched_wakeup_new" }, function(args)
    -- A task that was preempted on its way to sleep is woken while it already waits.
    if tasks.is_wanted(args.p) and not queued[args.p] then queued[args.p] = now() end
  end, everywhere)

  tasks.on_switch(function(prev, next, how)
    -- A task can be woken while it is still on its CPU. That starts no wait, so such a wake-up is discarded.
    if tasks.is_wanted(prev) then queued[prev] = how == "preempted" and now() or nil end
    local since = queued[next]
    if since then
      queued[next] = nil
      charge_to(container(next))
      fn(next, now() - since)
    end
  end)
end

--- Remembers each CPU's last 128 turns, of all tasks. Returns a probe function that says who had the CPU while the task
--- `t` waited for it. That calls `fn(turn, ns)` for each turn during the wait, which has `pid`, `tid` and `comm`. It is
--- for tracepoints that hold the lock of the task's run queue.
---@return fun(t: any, from: integer, to: integer, fn: fun(turn: table, ns: integer))
function tasks.remember_turns()
  local KEPT = 128
  local turns, counts = map { name = "turns" }, map { name = "turn counts" }

  local function add(t, number, since)
    turns[cpu() * KEPT + number % KEPT] = { since = since, pid = pid(t), tid = tid(t), comm = comm(t) }
  end

  tasks.on_switch(function(prev, next)
    local number = counts[cpu()] or 0
    if number == 0 then add(prev, 0, 0) end
    add(next, number + 1, now())
    counts[cpu()] = number + 1
  end)

  return function(t, from, to, fn)
    local its_cpu = t.thread_info.cpu
    local last = counts[its_cpu] or 0
    for back = 0, KEPT - 1 do
      local turn = turns[its_cpu * KEPT + (last - back) % KEPT]
      if not turn or to <= from then break end
      local start = math.max(turn.since, from)
      -- At the switch that ends the wait, the task's own turn has just been noted.
      if start < to and not (back == 0 and turn.tid == tid(t)) then
        fn(turn, to - start)
        to = start
      end
    end
  end
end

--- Declares --user-stacks, --kernel-stacks and --stack-depth. Returns a probe function that returns a record of
--- the current command name and stacks, for use as a key. If its argument is true, the record is of an interrupt
--- instead, and has nothing of the task that was interrupted.
---@return fun(is_interrupt?: boolean): table
function tasks.stack_key()
  local only_user = option("user-stacks", false, "take only user stacks")
  local only_kernel = option("kernel-stacks", false, "take only kernel stacks")
  if only_user and only_kernel then only_user, only_kernel = false, false end
  local depth = option("stack-depth", 255, "take at most this many frames of a user stack")
  if depth < 1 or depth > MAX_DEPTH then tool.usage("--stack-depth must be from 1 to %d", MAX_DEPTH) end
  return function(is_interrupt)
    local key = { comm = is_interrupt and "[interrupt]" or comm() }
    if not only_user then key.kstack = kstack() end
    if not only_kernel then key.ustack = not is_interrupt and ustack(depth) or nil end
    return key
  end
end

--- Like `report.summary`, for an aggregation by stack. If --save puts the stacks in a file,
--- it prints only their number.
---@param aggregation any
---@param prepare? fun() is called before each report
function tasks.report_stacks(aggregation, prepare)
  if prepare then report.each_interval(0, prepare) end
  local file = output.stack_file()
  if not file then return report.summary(aggregation) end
  report.each_interval(0, function()
    local stacks = #drain(aggregation)
    if stacks > 0 then printf("%d %s to %s\n", stacks, stacks == 1 and "stack goes" or "stacks go", file) end
  end)
end

return tasks
