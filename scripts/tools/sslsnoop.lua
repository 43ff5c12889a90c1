--- Show each OpenSSL handshake, read and write, with its result and duration but not its data.
---
---   gtr run sslsnoop -- curl https://example.com
---
--- @area Network
local report, tool, units = require("report"), require("tool"), require("units")

local libssl, min_ns = tool.library("libssl"), tool.min_ns(0)
local calls = report.events("ssl", {
  report.PID, report.COMM, { "CALL", -16, "call" }, { "RESULT", 7, "ret" }, { "TIME(ms)", 10, "ns", units.ms },
})

span({ libssl .. "SSL_do_handshake", libssl .. "SSL_read", libssl .. "SSL_write" }, function(_, ret, ns)
  if ns >= min_ns then calls:emit{ comm = comm(), call = func(), ret = cast("int", ret), ns = ns } end
end)
