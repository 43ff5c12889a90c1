--- Show each disk request, with the process that made it and how long it took.
---
---   gtr run biosnoop
---   gtr run biosnoop --min 10
---
--- @area Disks
local disks, report, tool, units = require("disks"), require("report"), require("tool"), require("units")

local min_ns = tool.min_ns(0)
local requests = report.events("request", {
  report.PID, report.COMM, { "DISK", -10, "disk" }, { "OP", -7, "op" }, { "SECTOR", 12, "sector" },
  { "BYTES", 8, "bytes" }, { "TIME(ms)", 10, "ns", units.ms },
})

disks.on_request(function(r, ns)
  if ns < min_ns then return end
  requests:emit{ pid = r.pid, comm = r.comm, disk = r.disk, op = r.op, sector = r.sector, bytes = r.bytes, ns = ns }
end)
