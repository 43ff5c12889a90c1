--- Show each flush of a software RAID device.
---
---   gtr run mdflush
---
--- @area Disks
local report, tool = require("report"), require("tool")

local flushes = report.events("flush", { report.PID, report.COMM, { "DEVICE", 0, "device" } })

probe(tool.first_site("kernel:md_flush_request"), function(args)
  flushes:emit{ comm = comm(), device = args.mddev.gendisk.disk_name }
end)
