--- Show how long each outgoing TCP connection took to be established.
---
---   gtr run tcpconnlat
---   gtr run tcpconnlat --min 100 --port 5432
---
--- @area Network
local connects, report, sockets = require("sockets.connects"), require("report"), require("sockets")
local tool, units = require("tool"), require("units")

local min_ns = tool.min_ns(0)
local handshakes = report.events("connect", {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE, { "RETRANSMITS", 11, "retransmits" },
  { "TIME(ms)", 10, "ns", units.ms },
})

connects.on_result(function(attempt)
  if attempt.ret == 0 and attempt.ns >= min_ns then handshakes:emit(attempt) end
end)
