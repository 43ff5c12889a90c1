--- Show each thread that starts, and the function that pthread_create gave it to run.
---
--- A thread that does not come from the C library, such as one of Go's, has no function.
---
---   gtr run threadsnoop -- ./server
---
--- @area Processes
local linux, report, tool = require("linux"), require("report"), require("tool")

local has_name = tool.name_filter()
local threads = report.events("thread", { report.PID, report.COMM, { "FUNCTION", 0, "start" } })

-- For each thread that is inside pthread_create, the function that it has passed.
local starts = map()

span(tool.library("libc") .. "pthread_create", function() starts[task()] = nil end, {
  enter = function(args) starts[task()] = usym(args[3]) end,
})

probe("rawtracepoint:task_newtask", function(args)
  if args.clone_flags & linux.clone.CLONE_THREAD ~= 0 and has_name() then
    threads:emit{ comm = comm(), start = starts[task()], thread = tid(args.task) }
  end
end, { scope = "target" })
