--- Show a histogram of how long threads stay on a CPU each time that they run.
---
---   gtr run cpudist -d 10
---   gtr run cpudist --off -p 181
---
--- @area CPU
local report, tasks, tool = require("report"), require("tasks"), require("tool")

local unit = tool.time_unit()
local off = option("off", false, "measure the time off a CPU instead")
local since, times = map(), hist{ name = unit.name }

tasks.on_switch(function(prev, next, how)
  local ends, starts = prev, next
  if off then ends, starts = next, prev end
  local start = since[ends]
  if start then
    since[ends] = nil
    charge_to(container(ends))
    times:add((now() - start) // unit.ns)
  end
  if tasks.is_wanted(starts) and not (off and how == "dead") then since[starts] = now() end
end)

report.summary(times)
