--- Profile CPU use by sampling the stacks of running threads.
---
---   gtr run profile --save flame.svg -- ./build.sh
---   gtr run profile -p 181 -d 30 --user-stacks
---   gtr run profile --only 'parse_*' -- ./server
---
--- @area CPU
local tasks = require("tasks")

local hz = option("frequency", 99, "take this many samples a second on each CPU")
local only = option("only", nil, "keep only the samples taken in this function, given as [FILE:]FUNC")
local with_idle = option("idle", false, "keep the samples of idle CPUs")
local stack_key = tasks.stack_key()
local samples = count()

probe("profile:hz:" .. hz, function(args)
  if (with_idle or task().pid ~= 0) and (not only or within(args.ip, only)) then samples[stack_key()]:add() end
end)

tasks.report_stacks(samples)
