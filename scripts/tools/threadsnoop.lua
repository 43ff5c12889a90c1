--- Show each thread that pthread_create starts, and the function that it will run.
---
---   gtr run threadsnoop -- ./server
---
--- @area Processes
local report, tool = require("report"), require("tool")

local has_name = tool.name_filter()
local threads = report.events("thread", { report.PID, report.COMM, { "FUNCTION", 0, "start" } })

probe(tool.library("libc") .. "pthread_create", function(args)
  if has_name() then threads:emit{ comm = comm(), start = usym(args[3]) } end
end)
