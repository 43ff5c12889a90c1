--- Show a histogram of how long threads wait for a CPU.
---
---   gtr run runqlat -d 10
---   gtr run runqlat --process --interval 5
---
--- @area CPU
local report, tasks, tool = require("report"), require("tasks"), require("tool")

local unit = tool.time_unit()
local by_process = option("process", false, "show a separate histogram for each process")
local waits = hist{ name = unit.name }

tasks.on_run_queue_wait(function(t, ns)
  if by_process then waits[{ pid = pid(t), comm = comm(t) }]:add(ns // unit.ns) else waits:add(ns // unit.ns) end
end)

report.summary(waits)
