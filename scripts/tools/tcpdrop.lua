--- Show each TCP packet that the kernel drops, and why.
---
---   gtr run tcpdrop
---   gtr run tcpdrop --stacks
---
--- @area Network
local drops, linux, report = require("sockets.drops"), require("linux"), require("report")

local with_stacks = option("stacks", false, "add the kernel stack")
local dropped = report.events("drop", { drops.FROM, drops.TO, drops.reason_column(0) })

drops.on_drop(linux.ipproto.IPPROTO_TCP, function(_, packet, reason)
  dropped:emit{
    saddr = packet.saddr, sport = packet.sport or 0, daddr = packet.daddr, dport = packet.dport or 0,
    reason = reason, stack = with_stacks and kstack() or nil,
  }
end)
