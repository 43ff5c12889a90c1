--- Show each call that flushes files to disk, and how long it took.
---
---   gtr run syncsnoop
---   gtr run syncsnoop --min 10
---
--- @area Files
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

local has_name, min_ns = tool.name_filter(), tool.min_ns(0)
local syncs = report.events("sync", {
  report.PID, report.COMM, { "CALL", -16, "call" }, { "TIME(ms)", 10, "ns", units.ms }, { "PATH", 0, "path" },
})

local sites, flushes = files.sites("syscall", {
  file = { "fsync", "fdatasync", "syncfs", "sync_file_range" }, other = { "sync", "msync" },
})

span(sites, function(args, _, ns)
  if ns < min_ns or not has_name() then return end
  local file = flushes[func()] == "file" and path(files.of(args.fd)) or nil
  syncs:emit{ comm = comm(), call = func(), ns = ns, path = file }
end)
