--- Show histograms of the latency of file reads, writes, opens and syncs, by file system.
---
--- mmap-read and mmap-write are page faults on a mapped file.
---
---   gtr run fsdist -d 10
---   gtr run fsdist --fs ext4 --ms --interval 5
---
--- @area Files
local files, report, tool = require("files"), require("report"), require("tool")

local unit = tool.time_unit()
local times = hist{ name = unit.name }

files.on_operation(function(operation, file, _, ns)
  times[{ fs = files.system(file), op = operation }]:add(ns // unit.ns)
end)

report.summary(times)
