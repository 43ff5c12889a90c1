--- Show the files that are read and written most.
---
--- mmap-read and mmap-write are page faults on a mapped file, with the bytes that they gave access to.
---
---   gtr run filetop
---   gtr run filetop --interval 0 -- make
---
--- @area Files
local fileio, report, units = require("fileio"), require("report"), require("units")

local bytes = stats()

fileio.on_operation({ "read", "write" }, function(operation, file, ret, _, command)
  -- A page fault can add no bytes, if an earlier one has counted them.
  if ret > 0 then bytes[{ pid = pid(), comm = command, op = operation, path = path(file, 256) }]:add(ret) end
end)

report.top(bytes, {
  report.PID, report.COMM, { "OP", -10, "op" },
  { "CALLS", 8, "count" }, { "BYTES", 8, "sum", units.size }, { "PATH", 0, "path" },
}, { by = "sum" })
