--- Show a histogram of how long calls take, for each function.
---
---   gtr run funclatency vfs_read -d 10
---   gtr run funclatency uprobe:./server:handle -- ./server
---
--- @area Any function
local report, tool = require("report"), require("tool")

local unit = tool.time_unit()
local times = hist{ name = unit.name }
report.summary(times)

span(tool.sites(), function(_, _, ns) times[{ func = func() }]:add(ns // unit.ns) end, { scope = "target" })
