--- Count page faults by process, or by stack.
---
---   gtr run faults -- ./server
---   gtr run faults --major --stacks --save faults.svg -p 181
---
--- @area Memory
local report = require("report")

local major = option("major", false, "count only the faults that wait for a disk")
local by_stack = option("stacks", false, "count by user stack")
local faults = count()

probe(major and "software:major-faults:1" or "software:page-faults:1", function()
  faults[by_stack and { comm = comm(), ustack = ustack() } or { pid = pid(), comm = comm() }]:add()
end)

report.summary(faults)
