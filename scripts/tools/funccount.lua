--- Count how often each function, or any other site, is reached.
---
---   gtr run funccount 'tcp_send*' -d 10
---   gtr run funccount 'uprobe:libc:str*' -- ls
---
--- @area Any function
local report, tool = require("report"), require("tool")

local calls = count()
report.summary(calls)

probe(tool.sites(), function() calls[{ site = site() }]:add() end, { scope = "target" })
