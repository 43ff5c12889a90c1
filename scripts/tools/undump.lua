--- Show the data that is received on Unix sockets.
---
---   gtr run undump -p 181
---
--- @area Network
local files, linux, report = require("files"), require("linux"), require("report")
local sockets, tool = require("sockets"), require("tool")

local has_name, most = tool.name_filter(), option("bytes", 64, "show this many bytes of each message", "bytes")
local received = report.events("receive", { report.PID, report.COMM, { "BYTES", 7, "bytes" }, { "DATA", 0, "data" } })

--- Returns the first buffer that a call fills, and its size.
local function first_buffer(args)
  if func() == "read" or func() == "recvfrom" then return args[2], args[3] end
  local vector = args[2]
  if func() == "recvmsg" then vector = vector.msg_iov end
  return vector.iov_base, vector.iov_len
end

probe((files.sites("sysret", { sockets.RECEIVES })), function(args, ret)
  local sk = ret > 0 and sockets.of(args[1])
  if not sk or sk.__sk_common.skc_family ~= linux.af.AF_UNIX or not has_name() then return end
  local start, size = first_buffer(args)
  received:emit{ comm = comm(), bytes = ret, data = buf(start, math.min(ret, size, most), most) }
end)
