--- Show each flush of a software RAID device.
---
---   gtr run mdflush
---
--- @area Disks
local disks, report = require("disks"), require("report")

local flushes = report.events("flush", { report.PID, report.COMM, { "DEVICE", 0, "device" } })

-- The RAID levels handle a flush in different functions, but each gets it as a bio.
probe("rawtracepoint:block_bio_queue", function(args)
  if args.bio.bi_opf & disks.PREFLUSH == 0 then return end
  local device = args.bio.bi_bdev.bd_disk.disk_name
  if device:startswith("md") then flushes:emit{ comm = comm(), device = device } end
end, { scope = "target" })
