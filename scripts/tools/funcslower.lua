--- Show each slow call of a function.
---
---   gtr run funcslower vfs_write --min 5
---   gtr run funcslower --stacks syscall:fsync -p 181
---
--- @area Any function
local report, tool, units = require("report"), require("tool"), require("units")

local min_ns, with_stacks = tool.min_ns(1), option("stacks", false, "add the user stack")
local slow = report.events("slow_call", {
  report.PID, report.COMM, { "TIME(ms)", 10, "ns", units.ms }, { "RESULT", 18, "ret" }, { "FUNCTION", 0, "func" },
})

span(tool.sites(), function(_, ret, ns)
  if ns < min_ns then return end
  slow:emit{ comm = comm(), ns = ns, ret = try(ret), func = func(), stack = with_stacks and ustack() or nil }
end, { scope = "target" })
