--- Show each process that exits, with its age and its exit status or signal.
---
---   gtr run exitsnoop -- make
---   gtr run exitsnoop --failed
---
--- @area Processes
local report, tool, units = require("report"), require("tool"), require("units")

local has_name = tool.name_filter()
local only_failed = option("failed", false, "show only the processes that do not exit with status 0")
local threads = option("threads", false, "also show each thread that exits")
local exits = report.events("exit", {
  report.PID, { "TID", -7, "tid" }, { "PPID", -7, "ppid" }, report.COMM,
  { "AGE", 8, "age_ns", units.time }, { "STATUS", 6, "status" }, { "SIGNAL", 0, "signal", units.signal },
})

probe("rawtracepoint:sched_process_exit", function(args)
  local code = args.p.exit_code
  if not (threads or tid() == pid()) or only_failed and code == 0 or not has_name() then return end
  local signal = code & 0x7f
  exits:emit{
    ppid = ppid(), comm = comm(), age_ns = now() - args.p.start_time,
    status = signal == 0 and code >> 8 or nil, signal = signal ~= 0 and signal or nil,
  }
end)
