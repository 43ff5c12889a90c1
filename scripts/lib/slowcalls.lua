--- Splits the time of slow calls into running, waiting for a CPU, and being blocked.
---
--- The kernel adds up the three parts, so they are right even if events are lost. The events only say what each part
--- consists of. They are held until the call ends, and dropped if it was quick.
local goroutines, tasks = require("goroutines"), require("tasks")

local slowcalls = {}

-- The states of a call. It has LEFT its thread when it has ended, or its goroutine has been taken off the thread.
local RUNNING, WAITING, BLOCKED, LEFT = 1, 2, 3, 4
local everywhere = { scope = "system" }

-- The call that each thread is in. It has its state and since when, the time at which it first left its CPU, and the
-- nanoseconds that it has been `waiting` for a CPU, `queued` for a thread by Go, and `blocked`. In Go it also has the
-- goroutine, and for how long that was last `parked`.
local calls = map { name = "calls" }
-- The calls of goroutines that are on no thread, by process and goroutine.
local away = map { name = "goroutines" }

local function begin_call()
  calls[task()] = {
    state = RUNNING, since = 0, entered = now(), first_left = math.maxinteger,
    waiting = 0, queued = 0, blocked = 0, goroutine = 0, parked = 0, pid = pid(), tid = tid(), comm = comm(),
  }
end

-- Takes the current thread's call from it, and returns it with the time. A probe in user code can be preempted
-- between any two of these steps. Their order keeps the time from being before anything that the call has counted.
local function take_call()
  local time = now()
  if not calls[task()] then return nil, time end
  calls[task()].state = LEFT
  local call = calls[task()]
  calls[task()] = nil
  return call, math.max(time, call and call.since or 0)
end

-- Follows calls through the kernel's scheduler. Its tracepoints change a thread's call only under the lock of the
-- thread's run queue, so they do not race.
local function follow_threads(events, options)
  local each_turn, stack_key = tasks.remember_turns(), options.stack_key

  local function end_block(t, since, time)
    calls[t].blocked = calls[t].blocked + (time - since)
    events.unblocked:emit_for(t, { ns = time - since })
  end

  local function end_wait(t, since, time)
    calls[t].waiting = calls[t].waiting + (time - since)
    each_turn(t, since, time, function(turn, ns)
      events.turn:emit_for(t, { pid = turn.pid, tid = turn.tid, comm = turn.comm, ns = ns })
    end)
  end

  local function change(t, state, time) calls[t].state, calls[t].since = state, time end

  tasks.on_switch(function(prev, next, how)
    local leaving, arriving = calls[prev], calls[next]
    if not (leaving or arriving) then return end
    local time = now()
    if leaving and how == "dead" then
      calls[prev] = nil
    elseif leaving and leaving.state == RUNNING then
      change(prev, how == "blocked" and BLOCKED or WAITING, time)
      calls[prev].first_left = math.min(leaving.first_left, time)
      if how == "blocked" and holding() then events.sleep:emit(stack_key()) end
    end
    if arriving and (arriving.state == WAITING or arriving.state == BLOCKED) then
      local since = arriving.since
      if arriving.state == WAITING then end_wait(next, since, time) else end_block(next, since, time) end
      change(next, RUNNING, time)
    end
  end)

  -- This tracepoint always fires in the waker, but may come before the thread has left its CPU.
  probe("rawtracepoint:sched_waking", function(args)
    if calls[args.p] then events.waking:emit_for(args.p, stack_key(in_interrupt())) end
  end, everywhere)

  probe("rawtracepoint:sched_wakeup", function(args)
    local call = calls[args.p]
    if not (call and call.state == BLOCKED) then return end
    local time = now()
    end_block(args.p, call.since, time)
    change(args.p, WAITING, time)
  end, everywhere)

  -- The rest of the wait is for another CPU.
  probe("rawtracepoint:sched_migrate_task", function(args)
    local call = calls[args.p]
    if not (call and call.state == WAITING) then return end
    local time = now()
    end_wait(args.p, call.since, time)
    change(args.p, WAITING, time)
  end, everywhere)

  -- Samples start a little way into a call. Quick calls then cost no stacks, and none is taken inside the entry's trap.
  local unsampled_ns = options.min_ns // 100
  probe("profile:hz:" .. options.frequency, function()
    local call = calls[task()]
    if call and now() - call.entered >= unsampled_ns and holding() then events.sample:emit(stack_key()) end
  end)
end

-- Follows calls from thread to thread. Returns a probe function that reports the end of a call's last park. That has to
-- wait until the goroutine runs again, since only then are events held for its call.
local function follow_goroutines(programs, events)
  local wakers = map { name = "wakers" }

  local function report_park(call)
    if call.parked == 0 then return end
    local key = { pid(), call.goroutine }
    if holding() then events.unparked:emit{ ns = call.parked, waker = wakers[key] } end
    wakers[key] = nil
  end

  local function leave(g, call, state, time)
    local key = { pid(), g }
    away[key] = call
    away[key].state, away[key].since, away[key].goroutine = state, time, g
    away[key].first_left = math.min(call.first_left, time)
  end

  local function end_park(key, since, time)
    away[key].blocked = away[key].blocked + (time - since)
    away[key].state, away[key].since, away[key].parked = WAITING, time, time - since
  end

  goroutines.follow(programs, {
    park = function(g)
      local call, time = take_call()
      if not call then return end
      report_park(call)
      if holding() then events.park:emit{ ustack = ustack() } end
      leave(g, call, BLOCKED, time)
    end,
    yield = function(g)
      local call, time = take_call()
      if call then leave(g, call, WAITING, time) end
    end,
    ready = function(g)
      local key = { pid(), g }
      local call = away[key]
      if not (call and call.state == BLOCKED) then return end
      end_park(key, call.since, now())
      wakers[key] = { pid = pid(), tid = tid(), comm = comm(), ustack = ustack() }
    end,
    run = function(g)
      local key = { pid(), g }
      local call = away[key]
      -- A goroutine that has ended in a panic leaves its call behind on the thread.
      if not call then calls[task()] = nil return end
      local time = now()
      if call.state == BLOCKED then
        end_park(key, call.since, time)
      else
        away[key].queued = call.queued + (time - call.since)
      end
      away[key].state, away[key].since = RUNNING, time
      calls[task()] = away[key]
      away[key] = nil
    end,
  })
  return report_park
end

-- Returns the Go programs in which a span pairs by goroutine.
local function programs_to_follow(sites, to)
  if not to then return (goroutines.programs(sites)) end
  local programs, all = goroutines.programs({ to, table.unpack(sites) })
  if all then return programs end
  if #programs > 0 or target_program() and goroutines.is_go(target_program()) then
    io.stderr:write(arg[0], ": these sites pair by thread, and in a Go program one thread runs many goroutines; ",
      "to follow a goroutine, give Go functions for both ends\n")
  end
  return {}
end

-- Returns a host function that lists the slow calls that had not returned when the probes stopped.
local function watch_unfinished(min_ns)
  local run = shared { ended = 0 }
  probe("self:end", function() run.ended = now() end)
  return function()
    local list = {}
    for _, open in ipairs { calls, away } do
      for _, call in pairs(open) do
        local ns = run.ended - call.entered
        if ns >= min_ns then list[#list + 1] = { ns = ns, pid = call.pid, tid = call.tid, comm = call.comm } end
      end
    end
    table.sort(list, function(a, b) return a.ns > b.ns end)
    return list
  end
end

--- Makes the probes. Host code gets each slow call as a run of events that nothing else interrupts:
---
---   sample     a stack at which it ran
---   turn       `ns` for which the task `pid`, `tid`, `comm` had the CPU that it waited for
---   sleep      the stack at which its thread blocked
---   waking     the task and stack that woke the thread
---   unblocked  the `ns` from the last sleep to its wake-up
---   park       the stack at which its goroutine blocked
---   unparked   the `ns` from the last park to its wake-up, and the `waker` if that is known
---   done       comes last, with `ns` and the parts `waiting`, `queued` for a thread in Go, and `blocked`
---@param sites string[]
---@param options { to: string?, min_ns: integer, frequency: integer, stack_key: fun(is_interrupt?: boolean): table }
---@return table<string, any> events
---@return fun(): { ns: integer, pid: integer, tid: integer, comm: string }[] unfinished for `on_exit`, the oldest first
---@return any quick the `stats` of the times of the calls that were not slow
function slowcalls.trace(sites, options)
  local events, min_ns = {}, options.min_ns
  for name in ("sample turn sleep waking unblocked park unparked done"):gmatch("%a+") do events[name] = event(name) end
  local programs = programs_to_follow(sites, options.to)
  local report_park = #programs > 0 and follow_goroutines(programs, events)
  follow_threads(events, options)

  local quick = stats { name = "quick_ns" }
  span(options.to and { from = sites, to = options.to } or sites, function(_, _, _, start)
    local call, time = take_call()
    if not call then error("gtr lost track of the call's goroutine or thread") end
    if report_park then report_park(call) end
    -- The thread may have been preempted after the call was stored, and before its start was read.
    local ns = time - math.min(start, call.first_left)
    if ns < min_ns then
      quick:add(ns)
      return false
    end
    events.done:emit{
      comm = comm(), func = func(), ns = ns, waiting = call.waiting, queued = call.queued, blocked = call.blocked,
    }
    return true
  end, {
    hold = true,
    scope = "target",
    enter = function()
      -- A call inside another is part of that one.
      if holding() ~= 1 then return false end
      begin_call()
      return now()
    end,
  })
  return events, watch_unfinished(min_ns), quick
end

return slowcalls
