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

-- Since Linux 6.12, a thread that has had more than its share stays on the queue for a while after it goes
-- to sleep. The queue's length includes it, but it waits for nothing.
local function sleepers(fair)
  if kernel.has_field("struct cfs_rq", "h_nr_runnable") then return fair.h_nr_queued - fair.h_nr_runnable end
  if kernel.has_field("struct cfs_rq", "h_nr_delayed") then return fair.h_nr_delayed end
  return 0
end

probe("profile:hz:99", function()
  local queue = run_queue()
  local others = math.max(queue.nr_running - sleepers(queue.cfs) - 1, 0)
  if by_cpu then waiting[{ cpu = cpu() }]:add(others) else waiting:add(others) end
end)

report.summary(waiting)
