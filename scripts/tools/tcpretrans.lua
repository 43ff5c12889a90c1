--- Show each TCP segment that is retransmitted.
---
---   gtr run tcpretrans
---
--- @area Network
local linux, report, sockets = require("linux"), require("report"), require("sockets")

local in_scope = sockets.scope_filter()
local retransmits = report.events("retransmit", { sockets.LOCAL, sockets.REMOTE, { "STATE", 0, "state" } })

probe("rawtracepoint:tcp_retransmit_skb", function(args)
  if not in_scope(args.sk) then return end
  local ends = sockets.ends(args.sk)
  retransmits:emit{
    laddr = ends.laddr, lport = ends.lport, raddr = ends.raddr, rport = ends.rport,
    state = linux.tcp_state[args.sk.__sk_common.skc_state],
  }
end, { scope = "system" })
