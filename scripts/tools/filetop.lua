--- Show the files that are read and written most.
---
---   gtr run filetop
---   gtr run filetop --interval 0 -- make
---
--- @area Files
local files, report, units = require("files"), require("report"), require("units")

local bytes = stats()
local sites, operations = files.sites("sysret", { read = files.READS, write = files.WRITES })

local function note(operation, fd, ret)
  local file = ret > 0 and files.of(fd) or nil
  if files.is(file, "S_IFREG") then
    bytes[{ pid = pid(), comm = comm(), op = operation, path = path(file, 256) }]:add(ret)
  end
end

probe(sites, function(args, ret) note(operations[func()], args.fd, ret) end)
files.on_transfer(note)
files.report_asynchronous()

report.top(bytes, {
  report.PID, report.COMM, { "OP", -5, "op" },
  { "CALLS", 8, "count" }, { "BYTES", 8, "sum", units.size }, { "PATH", 0, "path" },
}, { by = "sum" })
