--- Show each TCP retransmission, with its number of segments.
---
---   gtr run tcpretrans
---
--- @area Network
local linux, report, sockets, units = require("linux"), require("report"), require("sockets"), require("units")

local errno, everywhere = linux.errno, { scope = "system" }
local in_scope = sockets.scope_filter()
local retransmits = report.events("retransmit", {
  sockets.LOCAL, sockets.REMOTE, { "SEGMENTS", 8, "segments" },
  { "RESULT", -8, "ret", function(ret) return ret == 0 and "sent" or units.result(ret) end, pure = true },
  { "STATE", 0, "state" },
})

local function show(ends, state, segments, ret)
  retransmits:emit{
    laddr = ends.laddr, lport = ends.lport, raddr = ends.raddr, rport = ends.rport,
    state = linux.tcp_state[state], segments = segments, ret = ret,
  }
end

--- With these errors TCP gave up before it had a packet to send, and the kernel counts no retransmission.
--- It does count one that a firewall or a full queue then drops on the way out.
local NOT_TRIED = {
  [-errno.EBUSY] = true, [-errno.EAGAIN] = true, [-errno.EHOSTUNREACH] = true,
  [-errno.ENOMEM] = true, [-errno.EINVAL] = true,
}

local function retransmitted(sk, skb, ret)
  if NOT_TRIED[ret] or not in_scope(sk) then return end
  if ret > 0 then ret = -errno.ENOBUFS end -- The device's queue dropped the packet.
  sockets.charge(sk)
  show(sockets.ends(sk), sk.__sk_common.skc_state, sockets.control_block(skb).tcp_gso_segs, ret)
end

if kernel.has_field("struct trace_event_raw_tcp_retransmit_skb", "err") then
  probe("rawtracepoint:tcp_retransmit_skb", function(args) retransmitted(args.sk, args.skb, args.err) end, everywhere)
else
  -- This kernel's tracepoint fires only on success.
  probe("rawtracepoint:tcp_retransmit_skb", function(args) retransmitted(args.sk, args.skb, 0) end, everywhere)
  -- One of these functions calls the other, unless the compiler has inlined that call. So a failure may be seen twice.
  local shown = map { name = "failures", lru = true, capacity = 1024 }
  sockets.probe_returns({ "tcp_retransmit_skb", "__tcp_retransmit_skb" }, function(args, ret)
    if ret == 0 then return end
    local tcp = cast("struct tcp_sock *", args.sk)
    local failure = { args.sk, tcp.snd_una, tcp.total_retrans }
    if not shown[failure] then retransmitted(args.sk, args.skb, ret) end
    shown[failure] = true
  end, everywhere)
end

-- Until its handshake is complete, an incoming connection has only a request, and no socket of its own.
probe("rawtracepoint:tcp_retransmit_synack", function(args)
  sockets.charge(args.sk)
  if in_scope(args.sk) then show(sockets.request_ends(args.req), linux.tcp_state.TCP_SYN_RECV, 1, 0) end
end, everywhere)
