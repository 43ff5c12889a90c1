--- Show each slow read, write, open and sync of a file, on any file system.
---
--- mmap-read and mmap-write are page faults on a mapped file.
---
---   gtr run fsslower --min 1
---   gtr run fsslower --fs xfs -p 181
---
--- @area Files
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

local min_ns = tool.min_ns(10)
local slow = report.events("slow_file", {
  report.PID, report.COMM, { "OP", -10, "op" }, { "RESULT", 8, "ret", units.result },
  { "TIME(ms)", 10, "ns", units.ms }, { "PATH", 0, "path" },
})

files.on_operation(function(operation, file, ret, ns, command)
  if ns >= min_ns then slow:emit{ comm = command, op = operation, ret = ret, ns = ns, path = path(file) } end
end)
