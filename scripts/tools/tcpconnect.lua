--- Show each attempt to open an outgoing TCP connection.
---
---   gtr run tcpconnect -- curl example.com
---   gtr run tcpconnect --port 443
---
--- @area Network
local linux, report, sockets, tool = require("linux"), require("report"), require("sockets"), require("tool")

local has_name, port = tool.name_filter(), option("port", 0, "show only this remote port")
local connects = report.events("connect", { report.PID, report.COMM, { "LOCAL", -22, "laddr" }, sockets.REMOTE })

-- The kernel has not chosen the local port yet at this point, so only the local address is shown.
probe("rawtracepoint:inet_sock_set_state", function(args)
  if args.newstate ~= linux.tcp_state.TCP_SYN_SENT or not sockets.is_tcp(args.sk) or not has_name() then return end
  local ends = sockets.ends(args.sk)
  if port == 0 or ends.rport == port then connects:emit(ends) end
end, { scope = "target" })
