--- Show the TCP connections that carry the most bytes.
---
---   gtr run tcptop
---
--- @area Network
local files, report, sockets, units = require("files"), require("report"), require("sockets"), require("units")

local bytes = sum()
local sites, operations = files.sites("sysret", { read = sockets.RECEIVES, write = sockets.SENDS })

local function note(operation, fd, size)
  local sk = size > 0 and sockets.of(fd) or nil
  if not sockets.is_tcp(sk) then return end
  local key = sockets.ends(sk)
  key.direction = operation == "read" and "received" or "sent"
  bytes[key]:add(size)
end

probe(sites, function(args, ret)
  if not sockets.only_peeks(args) then note(operations[func()], args[1], ret) end
end)
probe({ "sysret:recvmmsg", "sysret:sendmmsg" }, function(args, ret)
  if sockets.only_peeks(args) then return end
  local size = 0
  for i = 0, ret - 1 do size = size + args[2][i].msg_len end
  note(func() == "recvmmsg" and "read" or "write", args[1], size)
end)
files.on_transfer(function(operation, fd, ret)
  -- The probe on sockets.SENDS has already counted the write of a sendfile.
  if func() ~= "sendfile" or operation == "read" then note(operation, fd, ret) end
end)
files.report_asynchronous()

report.top(bytes, {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE,
  { "DIRECTION", -9, "direction" }, { "BYTES", 8, "value", units.size },
})
