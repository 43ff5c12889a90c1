--- Show each TCP connection as it closes, with its age and the bytes sent and received.
---
---   gtr run tcplife
---   gtr run tcplife --min 1000 --name nginx
---
--- @area Network
local linux, report, sockets = require("linux"), require("report"), require("sockets")
local tool, units = require("tool"), require("units")

local has_name, min_ns = tool.name_filter(), tool.min_ns(0)
local open = map()
local closed = report.events("close", {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE, { "SENT", 8, "sent", units.size },
  { "RECEIVED", 8, "received", units.size }, { "AGE(ms)", 10, "ns", units.ms },
})

local function opened(sk)
  if sockets.is_tcp(sk) and has_name() then open[sk] = { pid = pid(), comm = comm(), time = now() } end
end

probe({ "sysret:accept", "sysret:accept4" }, function(_, ret) opened(sockets.of(ret)) end)

probe("rawtracepoint:inet_sock_set_state", function(args)
  local sk, state = args.sk, args.newstate
  if state == linux.tcp_state.TCP_SYN_SENT and traced(task()) then opened(sk) end
  local owner = state == linux.tcp_state.TCP_CLOSE and open[sk]
  if not owner then return end
  open[sk] = nil
  local line, tcp = sockets.ends(sk), cast("struct tcp_sock *", sk)
  line.pid, line.comm, line.ns = owner.pid, owner.comm, now() - owner.time
  line.sent = tcp.bytes_sent - tcp.bytes_retrans
  -- The kernel counts a received FIN as one byte.
  line.received = tcp.bytes_received - (sk.__sk_common.skc_flags >> kernel.enum("SOCK_DONE") & 1)
  if line.ns >= min_ns then closed:emit(line) end
end, { scope = "system" })
