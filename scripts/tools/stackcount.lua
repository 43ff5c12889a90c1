--- Count the stacks that lead to a function, or any other site.
---
---   gtr run stackcount submit_bio --kernel-stacks -d 10
---   gtr run stackcount uprobe:libc:malloc --save malloc.svg -- ./server
---
--- @area Any function
local tasks, tool = require("tasks"), require("tool")

local stack_key, calls = tasks.stack_key(), count()
tasks.report_stacks(calls)

probe(tool.sites(), function() calls[stack_key()]:add() end, { scope = "target" })
