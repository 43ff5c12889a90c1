--- Show each TCP packet that the kernel drops, and why.
---
---   gtr run tcpdrop
---   gtr run tcpdrop --stacks
---
--- @area Network
local linux, report, sockets = require("linux"), require("report"), require("sockets")

local ETH_P_IP, ETH_P_IPV6 = 0x0800, 0x86dd
local REASONS = kernel.constants("enum skb_drop_reason")
local with_stacks, in_scope = option("stacks", false, "add the kernel stack"), sockets.scope_filter()
local drops = report.events("drop", {
  { "FROM", -22, function(e) return sockets.endpoint(e.saddr, e.sport) end },
  { "TO", -22, function(e) return sockets.endpoint(e.daddr, e.dport) end },
  { "REASON", 0, "reason", function(reason) return (reason:gsub("^SKB_DROP_REASON_", "")) end },
})

--- Returns a packet's protocol, its two addresses, and the header that follows.
local function network_header(skb)
  local start = skb.head + skb.network_header
  if ntohs(skb.protocol) == ETH_P_IP then
    local header = cast("struct iphdr *", start)
    return header.protocol, ip(header.saddr), ip(header.daddr), start + 4 * header.ihl
  elseif ntohs(skb.protocol) == ETH_P_IPV6 then
    local header = cast("struct ipv6hdr *", start)
    return header.nexthdr, ip(header.saddr), ip(header.daddr), start + sizeof("struct ipv6hdr")
  end
end

probe("rawtracepoint:kfree_skb", function(args)
  local protocol, from, to, next = network_header(args.skb)
  if protocol ~= linux.ipproto.IPPROTO_TCP or not (traced(task()) or in_scope(args.skb.sk)) then return end
  local tcp = cast("struct tcphdr *", next)
  drops:emit{
    saddr = from, sport = ntohs(tcp.source), daddr = to, dport = ntohs(tcp.dest),
    reason = REASONS[args.reason], stack = with_stacks and kstack() or nil,
  }
end, { scope = "system" })
