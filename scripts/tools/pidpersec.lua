--- Count the new processes and threads in each second.
---
---   gtr run pidpersec
---   gtr run pidpersec --interval 0 -- make
---
--- @area Processes
local linux, report = require("linux"), require("report")

local started = count()
local show = report.records("started", {
  { "TIME", -8, "time" }, { "PROCESSES", 10, "processes" }, { "THREADS", 10, "threads" },
})

probe("rawtracepoint:task_newtask", function(args)
  started[args.clone_flags & linux.clone.CLONE_THREAD == 0 and "process" or "thread"]:add()
end, { scope = "target" })

report.each_interval(1, function()
  local time = os.date("%H:%M:%S")
  report.drain(started, function(counts, container)
    show{ container = container, time = time, processes = counts.process or 0, threads = counts.thread or 0 }
  end)
end)
