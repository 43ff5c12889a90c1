--- Show histograms of the latency of disk requests, by the kernel stack that made them.
---
---   gtr run biostacks -d 10
---
--- @area Disks
local disks, report, tool = require("disks"), require("report"), require("tool")

local unit = tool.time_unit()
local times = hist{ name = unit.name }

disks.on_request(function(request, ns)
  times[{ disk = request.disk, kstack = request.saved }]:add(ns // unit.ns)
end, function() return kstack(32) end)

report.summary(times)
