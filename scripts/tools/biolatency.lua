--- Show a histogram of the latency of disk requests, for each disk.
---
---   gtr run biolatency -d 10
---   gtr run biolatency --ms --ops --interval 5
---
--- @area Disks
local disks, report, tool = require("disks"), require("report"), require("tool")

local unit = tool.time_unit()
local by_operation = option("ops", false, "show separate histograms for reads, writes and other operations")
local times = hist{ name = unit.name }

disks.on_request(function(request, ns)
  times[by_operation and { disk = request.disk, op = request.op } or { disk = request.disk }]:add(ns // unit.ns)
end)

report.summary(times)
