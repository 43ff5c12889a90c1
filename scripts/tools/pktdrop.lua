--- Show each packet that the kernel drops, of any protocol, with the reason and the place.
---
---   gtr run pktdrop
---   gtr run pktdrop --summary -d 10
---   gtr run pktdrop --reason NETFILTER --stacks
---
--- @area Network
local drops, linux, report, sockets = require("sockets.drops"), require("linux"), require("report"), require("sockets")
local options = require("sockets.options")

local wanted = option("reason", nil, "show only the drops whose reason contains this text")
local port = options.port("show only the packets from or to this port")
local with_stacks = option("stacks", false, "add the kernel stack")
local summarise = option("summary", false, "count the drops by reason, and do not show each")
wanted = wanted and wanted:upper()

local ETHERTYPES = { [0x0800] = "IP", [0x86dd] = "IPV6", [0x0806] = "ARP", [0x8100] = "VLAN", [0x88cc] = "LLDP" }

--- A buffer that has no network protocol belongs to a local socket, such as a Unix or netlink one.
local function protocol_of(skb, packet)
  if packet.protocol then return sockets.protocol_name(packet.protocol) end
  local ethertype = ntohs(skb.protocol)
  if ethertype ~= 0 then return ETHERTYPES[ethertype] or "ETHER_" .. ethertype end
  local family = try(skb.sk.__sk_common.skc_family)
  return family and linux.af[family]
end

local DEVICE, PROTOCOL = { "DEVICE", -10, "device" }, { "PROTOCOL", -10, "protocol" }
local REASON, PLACE = drops.reason_column(-22), { "PLACE", 0, "location" }
local dropped = summarise and count{ name = "drops" }
  or report.events("drop", { DEVICE, PROTOCOL, drops.FROM, drops.TO, { "BYTES", 6, "bytes" }, REASON, PLACE })

drops.on_drop(nil, function(skb, packet, reason, location)
  if wanted and not reason:find(wanted, 1, true) then return end
  if port ~= 0 and packet.sport ~= port and packet.dport ~= port then return end
  local device = drops.device(skb)
  local drop = {
    device = device and device.name, protocol = protocol_of(skb, packet), reason = reason,
    location = location and ksym(location),
  }
  if with_stacks then drop.stack = kstack() end
  if summarise then return dropped[drop]:add() end
  drop.saddr, drop.sport, drop.daddr, drop.dport = packet.saddr, packet.sport, packet.daddr, packet.dport
  -- Each layer moves the start of the data, so an IP packet is measured from its header wherever it is dropped.
  drop.bytes = skb.len + (packet.protocol and cast("long", skb.data) - cast("long", skb.head) - skb.network_header or 0)
  dropped:emit(drop)
end)

if summarise then
  report.top(dropped, { DEVICE, PROTOCOL, { "COUNT", 8, "value" }, REASON, PLACE }, { interval = 0, top = 0 })
end
