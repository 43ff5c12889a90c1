--- Show the TCP connections that carry the most bytes.
---
---   gtr run tcptop
---
--- @area Network
local files, report, sockets, units = require("files"), require("report"), require("sockets"), require("units")

local bytes = sum()
local sites, directions = files.sites("sysret", { received = sockets.RECEIVES, sent = sockets.SENDS })

probe(sites, function(args, ret)
  local sk = ret > 0 and sockets.of(args[1]) or nil
  if not sockets.is_tcp(sk) then return end
  local key = sockets.ends(sk)
  key.direction = directions[func()]
  bytes[key]:add(ret)
end)

report.top(bytes, {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE,
  { "DIRECTION", -9, "direction" }, { "BYTES", 8, "value", units.size },
})
