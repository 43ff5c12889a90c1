--- Show each host name lookup, and how long it took.
---
---   gtr run gethostlatency
---   gtr run gethostlatency --min 100
---
--- @area Network
local report, tool, units = require("report"), require("tool"), require("units")

local libc, min_ns = tool.library("libc"), tool.min_ns(0)
local lookups = report.events("lookup", {
  report.PID, report.COMM, { "TIME(ms)", 10, "ns", units.ms }, { "HOST", 0, "host" },
})

span({ libc .. "getaddrinfo", libc .. "gethostbyname", libc .. "gethostbyname2" }, function(args, _, ns)
  if ns >= min_ns then lookups:emit{ comm = comm(), ns = ns, host = str(args[1]) } end
end)
