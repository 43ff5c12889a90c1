--- Count perf events, such as page faults or cycles, during the calls of a function.
---
---   gtr run funcperf syscall:write -- ./logger
---   gtr run funcperf uprobe:./server:handle --counters hardware:cycles,hardware:instructions -p 181
---
--- @area Any function
local report, tool = require("report"), require("tool")

local default = "software:context-switches,software:page-faults"
  .. (kernel.has_site("hardware:cycles") and ",hardware:cycles" or ",software:cpu-clock")
local names, counters = {}, {}
for name in option("counters", default, "the perf events to count, separated by commas"):gmatch("[^,]+") do
  table.insert(names, name)
  table.insert(counters, counter(name))
end

local counted = stats()
report.top(counted, {
  { "FUNCTION", -24, "func" }, { "COUNTER", -28, "counter" }, { "CALLS", 9, "count" }, { "TOTAL", 14, "sum" },
  { "AVERAGE", 12, "avg", function(n) return ("%.1f"):format(n) end }, { "MAX", 12, "max" },
}, { interval = 0, top = 0, by = "key" })

local function read_all()
  local counts = {}
  for i, c in ipairs(counters) do counts[i] = c:read() end
  return counts
end

span(tool.sites(), function(_, _, _, before)
  for i, after in ipairs(read_all()) do counted[{ func = func(), counter = names[i] }]:add(after - before[i]) end
end, { enter = read_all, scope = "target" })
