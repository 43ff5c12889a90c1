--- Show each file that is created and then deleted, with its age.
---
---   gtr run filelife -- make
---
--- @area Files
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

-- Most files are never deleted, so the map has to drop its oldest entries when it is full.
local born, new = map { lru = true }, shared { files = 0 }
local deleted = report.events("delete", {
  report.PID, report.COMM, { "AGE", 8, "age_ns", units.time }, { "FILE", 0, "name" },
})

probe(tool.first_site("kernel:security_inode_create"), function(args)
  if not born[args.dentry] then new.files = new.files + 1 end
  born[args.dentry] = now()
end)

probe("kernel:security_inode_unlink", function(args)
  local since = born[args.dentry]
  if not since then return end
  born[args.dentry] = nil
  new.files = new.files - 1
  deleted:emit{ comm = comm(), age_ns = now() - since, name = files.name(args.dentry.d_name) }
end)

on_exit(function()
  local forgotten = new.files - #born
  if forgotten > 0 then io.stderr:write(("filelife: the oldest %d new files were forgotten\n"):format(forgotten)) end
end)
