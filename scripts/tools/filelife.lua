--- Show each file that is created and then deleted, with its age.
---
---   gtr run filelife -- make
---
--- @area Files
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

local born = map { lru = true }
local deleted = report.events("delete", {
  report.PID, report.COMM, { "AGE", 8, "age_ns", units.time }, { "FILE", 0, "name" },
})

probe(tool.first_site("kernel:security_inode_create"), function(args) born[args.dentry] = now() end)

probe("kernel:security_inode_unlink", function(args)
  local since = born[args.dentry]
  if not since then return end
  born[args.dentry] = nil
  deleted:emit{ comm = comm(), age_ns = now() - since, name = files.name(args.dentry.d_name) }
end)
