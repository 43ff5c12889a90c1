--- Show each call of stat or a related system call, with its path.
---
---   gtr run statsnoop -- python3 -c pass
---   gtr run statsnoop --failed
---
--- @area Files
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local asked = report.events("stat", {
  report.PID, report.COMM, { "CALL", -10, "call" }, { "RESULT", -7, "ret", units.result }, { "PATH", 0, "path" },
})

local sites, position = files.sites("sysret", { { "stat", "lstat", "statfs" }, { "newfstatat", "statx" } })

probe(sites, function(args, ret)
  if not (has_name() and has_result(ret)) then return end
  local name = str(args[position[func()]], 1024)
  if name ~= "" then asked:emit{ comm = comm(), call = func(), ret = ret, path = name } end -- "" means fstat
end)
