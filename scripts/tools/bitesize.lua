--- Show a histogram of the sizes of disk requests, for each command and disk.
---
---   gtr run bitesize -d 10
---
--- @area Disks
local disks, report = require("disks"), require("report")

local bytes = hist()

disks.on_request(function(request) bytes[{ comm = request.comm, disk = request.disk }]:add(request.bytes) end)

report.summary(bytes)
