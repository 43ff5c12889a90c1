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

local function is_wanted(fd)
  local sk = sockets.of(fd)
  return sk and sk.__sk_common.skc_family == linux.af.AF_UNIX and has_name()
end

local function show(bytes, start, size)
  received:emit{ comm = comm(), bytes = bytes, data = buf(start, math.min(bytes, size, most), most) }
end

probe((files.sites("sysret", { sockets.RECEIVES })), function(args, ret)
  if ret > 0 and is_wanted(args[1]) then show(ret, first_buffer(args)) end
end)

probe("sysret:recvmmsg", function(args, ret)
  if ret <= 0 or not is_wanted(args[1]) then return end
  for i = 0, ret - 1 do
    local message = args[2][i]
    show(message.msg_len, message.msg_hdr.msg_iov.iov_base, message.msg_hdr.msg_iov.iov_len)
  end
end)

-- Data that is spliced into a pipe never enters the process's memory, so only its size can be shown.
probe("sysret:splice", function(args, ret)
  if ret > 0 and is_wanted(args[1]) then received:emit{ comm = comm(), bytes = ret, data = "" } end
end)
files.report_asynchronous()
