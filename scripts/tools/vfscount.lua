--- Count the calls of each of the kernel's vfs_ functions.
---
---   gtr run vfscount -d 10
---
--- @area Files
local report, tool = require("report"), require("tool")

local calls = count()

probe(tool.first_site("kernel:vfs_*"), function() calls[{ func = func() }]:add() end)

report.summary(calls)
