--- Show a histogram of how many threads are waiting for a CPU, by sampling.
---
---   gtr run runqlen -d 10
---   gtr run runqlen --cpus
---
--- @area CPU
local report = require("report")

local by_cpu = option("cpus", false, "show a separate histogram for each CPU")
local waiting = hist{ min = 0, max = 100 }

local function run_queue()
  if kernel.has_field("struct cfs_rq", "rq") then return task().se.cfs_rq.rq end
  return kvar("runqueues")
end

probe("profile:hz:99", function()
  local others = math.max(run_queue().nr_running - 1, 0)
  if by_cpu then waiting[{ cpu = cpu() }]:add(others) else waiting:add(others) end
end)

report.summary(waiting)
