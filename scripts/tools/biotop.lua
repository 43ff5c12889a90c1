--- Show the processes that read and write the most bytes on disks.
---
---   gtr run biotop
---
--- @area Disks
local disks, report, units = require("disks"), require("report"), require("units")

local bytes = stats()

disks.on_request(function(r) bytes[{ pid = r.pid, comm = r.comm, disk = r.disk, op = r.op }]:add(r.bytes) end)

report.top(bytes, {
  report.PID, report.COMM, { "DISK", -10, "disk" }, { "OP", -7, "op" },
  { "REQUESTS", 9, "count" }, { "BYTES", 8, "sum", units.size },
}, { by = "sum" })
