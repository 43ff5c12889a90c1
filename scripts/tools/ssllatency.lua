--- Show histograms of the latency of OpenSSL's handshakes, reads and writes.
---
---   gtr run ssllatency -p 181 -d 60
---
--- @area Network
local report, tool = require("report"), require("tool")

local libssl, unit = tool.library("libssl"), tool.time_unit()
local times = hist{ name = unit.name }

span({ libssl .. "SSL_do_handshake", libssl .. "SSL_read", libssl .. "SSL_write" }, function(_, _, ns)
  times[{ call = func() }]:add(ns // unit.ns)
end)

report.summary(times)
