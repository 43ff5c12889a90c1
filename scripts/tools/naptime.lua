--- Show each sleep, with the requested time and the actual time.
---
--- A sleep is a call of nanosleep or clock_nanosleep, or of select or poll with a timeout and no descriptors.
--- If a process is stopped and continued, the rest of its sleep is shown as another one.
---
---   gtr run naptime -- ./deploy.sh
---   gtr run naptime --min 100
---
--- @area Processes
local linux, report, tool, units = require("linux"), require("report"), require("tool"), require("units")

local TIMER_ABSTIME, CLOCK_MONOTONIC = 1, 1
local has_name, min_ns = tool.name_filter(), tool.min_ns(0)
local naps = report.events("sleep", {
  report.PID, report.COMM, { "PARENT", -16, "parent" },
  { "ASKED(ms)", 12, "asked_ns", units.ms }, { "SLEPT(ms)", 12, "ns", units.ms },
})

-- For each thread whose sleep was interrupted, the kernel function that would resume it.
local resumers = map { lru = true, capacity = 4096 }

local function slept(_, ret, ns, asked_ns)
  if ret == -linux.errno.ERESTART_RESTARTBLOCK then resumers[task().pid] = cast("long", task().restart_block.fn) end
  if ns >= min_ns and has_name() then
    naps:emit{ comm = comm(), parent = comm(task().real_parent), asked_ns = asked_ns, ns = ns, call = func() }
  end
end

local function of_timespec(t) return try(t.tv_sec * 1000000000 + t.tv_nsec) end

local function of_timeval(t) return try(t.tv_sec * 1000000000 + t.tv_usec * 1000) end

-- A timeout of zero only polls, and none at all waits for a signal.
local function if_timed(ns) return ns ~= nil and ns > 0 and ns end

local function until_deadline(args)
  local deadline = of_timespec(args.rqtp)
  if not deadline or args.which_clock ~= CLOCK_MONOTONIC then return nil end
  local offset = kernel.has_field("struct time_namespace", "offsets")
    and of_timespec(task().nsproxy.time_ns.offsets.monotonic) or 0
  return math.max(deadline - offset - now(), 0)
end

-- Each function returns the requested time, nil if that is not known, or false if the call is not a sleep.
-- It runs at the entry, because an interrupted sleep may overwrite the request with the time that remains.
local function sleeps(calls, asked)
  for i, call in ipairs(calls) do calls[i] = "syscall:" .. call end
  span(calls, slept, { enter = asked, optional = true })
end

sleeps({ "nanosleep" }, function(args) return of_timespec(args.rqtp) end)
sleeps({ "clock_nanosleep*" }, function(args)
  if args.flags & TIMER_ABSTIME ~= 0 then return until_deadline(args) end
  return of_timespec(args.rqtp)
end)
sleeps({ "select", "_newselect" }, function(args) return args.n == 0 and if_timed(of_timeval(args.tvp)) end)
sleeps({ "pselect6*" }, function(args) return args.n == 0 and if_timed(of_timespec(args.tsp)) end)
sleeps({ "poll" }, function(args) return args.nfds == 0 and if_timed(args.timeout_msecs * 1000000) end)
sleeps({ "ppoll*" }, function(args) return args.nfds == 0 and if_timed(of_timespec(args.tsp)) end)
sleeps({ "restart_syscall" }, function()
  if resumers[task().pid] ~= cast("long", task().restart_block.fn) then return false end
  resumers[task().pid] = nil
end)
