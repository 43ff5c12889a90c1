--- Traces the packets that the kernel drops.
---
--- Nearly all drops pass through the tracepoint kfree_skb. A listener that has no room is the exception: it frees a
--- SYN as if it had used it, and gives a misleading reason, or none, for the handshake's last packet.
local linux, sockets = require("linux"), require("sockets")

local drops = {}

local ipproto, everywhere = linux.ipproto, { scope = "system" }
local ETH_P_IP, ETH_P_IPV6 = 0x0800, 0x86dd
local LOOPBACK_INDEX = 1

--- gtr's own numbers for the reasons that a listener does not give.
local LISTEN_OVERFLOW, SYN_QUEUE_FULL = -1, -2

---@class sockets.Packet
---@field protocol integer? the IP protocol. All fields are nil for a packet that is not IP
---@field saddr any
---@field daddr any
---@field sport integer?    nil if the protocol has no ports, or if this fragment does not have them
---@field dport integer?

local HAS_PORTS = {
  [ipproto.IPPROTO_TCP] = true, [ipproto.IPPROTO_UDP] = true,
  [ipproto.IPPROTO_UDPLITE] = true, [ipproto.IPPROTO_SCTP] = true,
}

--- Skips IPv6's extension headers. Returns the protocol that follows them, and its header's offset from `skb.head`.
--- The offset is nil in a fragment other than the first.
local function skip_extensions(skb, protocol, offset)
  for _ = 1, 4 do
    if offset + 8 > skb.tail then break end
    local header = cast("struct frag_hdr *", skb.head + offset)
    if protocol == ipproto.IPPROTO_FRAGMENT then
      if ntohs(header.frag_off) >> 3 ~= 0 then return header.nexthdr, nil end
      protocol, offset = header.nexthdr, offset + 8
    elseif protocol == ipproto.IPPROTO_HOPOPTS or protocol == ipproto.IPPROTO_ROUTING
      or protocol == ipproto.IPPROTO_DSTOPTS then
      protocol, offset = header.nexthdr, offset + 8 + 8 * cast("struct ipv6_opt_hdr *", header).hdrlen
    else
      break
    end
  end
  return protocol, offset
end

---@return sockets.Packet
local function read_headers(skb)
  local start, kind = skb.network_header, ntohs(skb.protocol)
  local protocol, saddr, daddr, offset, sport, dport
  if kind == ETH_P_IP and start + sizeof("struct iphdr") <= skb.tail then
    local header = cast("struct iphdr *", skb.head + start)
    protocol, saddr, daddr = header.protocol, ip(header.saddr), ip(header.daddr)
    if ntohs(header.frag_off) & 0x1fff == 0 then offset = start + 4 * header.ihl end
  elseif kind == ETH_P_IPV6 and start + sizeof("struct ipv6hdr") <= skb.tail then
    local header = cast("struct ipv6hdr *", skb.head + start)
    saddr, daddr = ip(header.saddr), ip(header.daddr)
    protocol, offset = skip_extensions(skb, header.nexthdr, start + sizeof("struct ipv6hdr"))
  end
  if protocol and offset and HAS_PORTS[protocol] and offset + 4 <= skb.tail then
    local header = cast("struct udphdr *", skb.head + offset) -- All these protocols start with the two ports.
    sport, dport = ntohs(header.source), ntohs(header.dest)
  end
  return { protocol = protocol, saddr = saddr, daddr = daddr, sport = sport, dport = dport }
end

--- For probes. Returns a packet's `struct net_device *`, or nil. A packet that has reached a socket uses the field for
--- other things, so the pointer counts only if the device agrees that it is one.
---@param skb any
function drops.device(skb)
  local device = skb.dev
  if try(device._tx.dev) == device then return device end
end

--- Returns the names of the reasons by number, with those of the subsystems that have reasons of their own.
local function reason_names()
  local names = { [LISTEN_OVERFLOW] = "SKB_DROP_REASON_TCP_LISTEN_OVERFLOW", [SYN_QUEUE_FULL] = "TCP_SYN_QUEUE_FULL" }
  local function add(enum)
    for number, name in pairs(kernel.constants(enum)) do
      if type(number) == "number" then names[number] = names[number] or name end
    end
  end
  add("enum skb_drop_reason")
  if kernel.has_site("rawtracepoint:qdisc_drop") then add("enum qdisc_drop_reason") end
  for module, enum in pairs { openvswitch = "enum ovs_drop_reason", mac80211 = "enum mac80211_drop_reason" } do
    local loaded = io.open("/sys/kernel/btf/" .. module)
    if loaded then
      loaded:close()
      pcall(add, enum) -- In older kernels the module has no such enum.
    end
  end
  return names
end

--- Returns a probe function that tells whether a packet is in scope. `sk` is the socket that it was for, if known.
---@return fun(skb: any, packet: sockets.Packet, sk: any): boolean
local function scope_filter()
  if not scoped() then return function() return true end end
  local owner_of, owner_of_port = require("sockets.owners").track(true)
  return function(skb, packet, receiver)
    local sk, device = receiver or skb.sk, drops.device(skb)
    if sk and try(owner_of(sk)) then return true end
    -- A packet can be dropped before its socket is looked up, and older kernels never name the receiver.
    if not receiver and skb.skb_iif ~= 0 and packet.protocol and packet.dport and packet.sport then
      local through = device or try(cast("struct dst_entry *", skb._skb_refdst & ~1).dev)
      local namespace = through and through.nd_net.net.ns.inum
      if namespace and owner_of_port(namespace, packet.protocol, packet.dport, packet.sport) then return true end
    end
    -- What a task sends is carried through virtual devices in that task. What arrives from a real device merely
    -- interrupts it.
    return traced(task()) and (skb.skb_iif <= LOOPBACK_INDEX or device ~= nil and device.dev.parent == nil)
  end
end

local function is_full(listener) return listener.sk_ack_backlog > listener.sk_max_ack_backlog end

--- Calls `fn(skb, reason, listener)` in the kernel for each SYN that a listener drops for want of room.
local function on_dropped_syn(fn)
  span("kernel:tcp_conn_request", function(args, _, _, before)
    if args.sk.sk_drops.counter ~= before.drops then
      fn(args.skb, before.was_full and LISTEN_OVERFLOW or SYN_QUEUE_FULL, args.sk)
    end
  end, {
    scope = "system",
    enter = function(args)
      local sk = args.sk
      -- With SYN cookies, the queue of unfinished handshakes cannot overflow.
      if not is_full(sk) and sk.__sk_common.skc_net.net.ipv4.sysctl_tcp_syncookies ~= 0 then return false end
      return { drops = sk.sk_drops.counter, was_full = is_full(sk) }
    end,
  })
end

--- Returns the kernel's count of listen overflows in gtr's network namespace.
local function listen_overflows()
  local file = io.open("/proc/net/netstat")
  if not file then return 0 end
  local names, values = file:read("l", "l")
  file:close()
  local next_value = values:gmatch("%S+")
  for name in names:gmatch("%S+") do
    local number = next_value()
    if name == "ListenOverflows" then return tonumber(number) end
  end
  return 0
end

local function report_unseen_overflows()
  local before = listen_overflows()
  on_exit(function()
    local more = listen_overflows() - before
    if more == 0 then return end
    io.stderr:write(arg[0], ": the kernel counted ", more, " listen overflows; showing them needs kprobes or fentry\n")
  end)
end

--- Calls `fn(skb, packet, reason, location)` in the kernel for each dropped packet that is in scope.
--- `reason` is a name, and `location` is the address of the code that dropped the packet, if the kernel gives it.
---@param protocol integer? the only IP protocol that is wanted
---@param fn fun(skb: any, packet: sockets.Packet, reason: string, location: any)
function drops.on_drop(protocol, fn)
  local names, in_scope = reason_names(), scope_filter()
  local function dropped(skb, reason, receiver, location)
    local packet = read_headers(skb)
    if (not protocol or packet.protocol == protocol) and in_scope(skb, packet, receiver) then
      sockets.charge(receiver or skb.sk)
      fn(skb, packet, names[reason] or "REASON_" .. reason, location)
    end
  end

  -- This holds better reasons for packets that are about to reach kfree_skb.
  local doomed = map { name = "reasons", capacity = 4096 }
  local has_better_reasons = false
  if kernel.has_site("kernel:tcp_conn_request") then
    on_dropped_syn(dropped)
    probe({ "kernel:tcp_v4_syn_recv_sock", "kernel:tcp_v6_syn_recv_sock" }, function(args)
      if is_full(args.sk) then doomed[args.skb] = LISTEN_OVERFLOW end
    end, { scope = "system", optional = true })
    has_better_reasons = true
  else
    report_unseen_overflows()
  end
  if kernel.has_site("rawtracepoint:qdisc_drop") then
    probe("rawtracepoint:qdisc_drop", function(args) doomed[args.skb] = args.reason end, everywhere)
    has_better_reasons = true
  end

  probe("rawtracepoint:kfree_skb", function(args)
    local better = has_better_reasons and doomed[args.skb]
    if better then doomed[args.skb] = nil end
    local receiver = kernel.has_field("struct trace_event_raw_kfree_skb", "rx_sk") and args.rx_sk or nil
    dropped(args.skb, better or args.reason, receiver, args.location)
  end, everywhere)
end

--- Formats one end of a packet, which may lack a port or an address.
local function endpoint(address, port) return address and port and sockets.endpoint(address, port) or address end

--- Report columns for a record with the fields of a sockets.Packet.
drops.FROM = { "FROM", -22, function(e) return endpoint(e.saddr, e.sport) end, pure = true }
drops.TO = { "TO", -22, function(e) return endpoint(e.daddr, e.dport) end, pure = true }

--- Returns the report column for a `reason`.
---@param width integer
---@return report.Column
function drops.reason_column(width)
  return { "REASON", width, "reason", function(reason) return (reason:gsub("^SKB_DROP_REASON_", "")) end, pure = true }
end

return drops
