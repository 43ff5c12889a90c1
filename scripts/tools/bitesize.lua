--- Show a histogram of the sizes of disk requests, for each command.
---
---   gtr run bitesize -d 10
---
--- @area Disks
local disks, report = require("disks"), require("report")

local bytes = hist()

disks.on_request(function(request) bytes[{ comm = request.comm }]:add(request.bytes) end)

report.summary(bytes)
