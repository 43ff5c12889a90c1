--- Show each program that is started, with its arguments.
---
---   gtr run execsnoop -- make
---   gtr run execsnoop --failed
---
--- @area Processes
local report, tool, units = require("report"), require("tool"), require("units")

local has_name = tool.name_filter()
local failed = option("failed", false, "show the execs that fail instead of those that succeed")
local execs = report.events("exec", {
  report.PID, { "PPID", -7, "ppid" }, report.COMM, { "RESULT", -7, "ret", units.result }, { "ARGS", 0, "args" },
})

span({ "syscall:execve", "syscall:execveat" }, function(_, ret, _, words)
  if (ret < 0) == failed and has_name() then execs:emit{ ppid = ppid(), comm = comm(), ret = ret, args = words } end
end, { enter = function(args) return argv(args.argv) end })
