--- Show each long wait of a thread for a CPU, and the task that ran there before it.
---
---   gtr run runqslower --min 1
---
--- @area CPU
local report, tasks, tool, units = require("report"), require("tasks"), require("tool"), require("units")

local min_ns = tool.min_ns(10)
local waits = report.events("wait", {
  { "TID", -7, "tid" }, report.COMM, { "CPU", 3, "cpu" }, { "WAITED(ms)", 11, "ns", units.ms }, { "AFTER", 0, "after" },
})

tasks.on_run_queue_wait(function(t, ns)
  if ns >= min_ns then waits:emit{ pid = pid(t), tid = tid(t), comm = comm(t), ns = ns, after = comm() } end
end)
