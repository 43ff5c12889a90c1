--- Show each sleep, with the requested time and the actual time.
---
---   gtr run naptime -- ./deploy.sh
---   gtr run naptime --min 100
---
--- @area Processes
local report, tool, units = require("report"), require("tool"), require("units")

local TIMER_ABSTIME = 1
local has_name, min_ns = tool.name_filter(), tool.min_ns(0)
local naps = report.events("sleep", {
  report.PID, report.COMM, { "PARENT", -16, "parent" },
  { "ASKED(ms)", 12, "asked_ns", units.ms }, { "SLEPT(ms)", 12, "ns", units.ms },
})

-- Read the requested time at the entry, because an interrupted sleep may overwrite it with the time that remains.
local function asked(args)
  if func() == "clock_nanosleep" and args.flags & TIMER_ABSTIME ~= 0 then return nil end
  return try(args.rqtp.tv_sec * 1e9 + args.rqtp.tv_nsec)
end

span({ "syscall:nanosleep", "syscall:clock_nanosleep" }, function(_, _, ns, asked_ns)
  if ns >= min_ns and has_name() then
    naps:emit{ comm = comm(), parent = comm(task().real_parent), asked_ns = asked_ns, ns = ns }
  end
end, { enter = asked })
