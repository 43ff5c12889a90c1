--- Show each OpenSSL handshake, read and write, with its result and duration, and its data on request.
---
---   gtr run sslsnoop -- curl https://example.com
---   gtr run sslsnoop --data --bytes 1K -p 181
---
--- @area Network
local openssl, report, tool, units = require("openssl"), require("report"), require("tool"), require("units")
local options = require("sockets.options")

local min_ns = tool.min_ns(0)
local with_data = option("data", false, "add the unencrypted data, which may include passwords")
local most = options.bytes(256, "with --data, show this many bytes of each call")
local columns = {
  report.PID, report.COMM, { "CALL", -16, "call" }, { "RESULT", 7, "ret" }, { "TIME(ms)", 10, "ns", units.ms },
  { "BYTES", 7, "bytes" }, with_data and { "DATA", 0, "data" } or nil,
}
local calls = report.events("ssl", columns)

openssl.on_call(function(ret, ns, bytes, data)
  if ns < min_ns then return end
  calls:emit{
    comm = comm(), call = func(), ret = ret, ns = ns, bytes = bytes,
    data = with_data and data and bytes > 0 and buf(data, math.min(bytes, most), most) or nil,
  }
end)
