--- Show the TCP connections that carry the most bytes.
---
---   gtr run tcptop
---
--- @area Network
local report, sockets, units = require("report"), require("sockets"), require("units")
local transfers = require("sockets.transfers")

local bytes = sum()

transfers.on_tcp(function(direction, sk, size)
  local key = sockets.ends(sk)
  key.direction = direction
  bytes[key]:add(size)
end)

report.top(bytes, {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE,
  { "DIRECTION", -9, "direction" }, { "BYTES", 8, "value", units.size },
})
