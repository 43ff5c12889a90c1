--- List the TCP, UDP and Unix sockets that are there now, as ss does, in all network namespaces.
---
--- RECV-Q and SEND-Q are the bytes that wait to be read, and to be taken by the peer. For a listener they are the
--- connections that wait to be accepted, and the most that may. Of the processes that share a socket, one is shown.
---
---   gtr run sockets -p 1234
---   gtr run sockets --tcp --listening
---   gtr run sockets --port 443
---
--- @area Network
local linux, report, sockets, tool = require("linux"), require("report"), require("sockets"), require("tool")

local has_name = tool.name_filter()
local port = require("sockets.options").port("show only the sockets with this local or remote port")
local listening = option("listening", false, "show only the sockets that wait for any peer")
local sites = {}
for _, name in ipairs { "tcp", "udp", "unix" } do
  local help = "show " .. name .. " sockets; the default is all three kinds"
  if option(name, false, help) then sites[#sites + 1] = "iter:" .. name end
end
if #sites == 0 then sites = { "iter:tcp", "iter:udp", port == 0 and "iter:unix" or nil } end

local function local_end(e) return e.laddr and sockets.endpoint(e.laddr, e.lport) or e.path or "*" end
local function remote_end(e)
  return e.raddr and e.rport ~= 0 and sockets.endpoint(e.raddr, e.rport) or e.peer and "inode " .. e.peer or "*"
end
local listed = report.events("socket", {
  report.PID, { "COMM", -16, "process" }, { "PROTO", -5, "protocol" }, { "STATE", -11, "state" },
  { "RECV-Q", 7, "receive_queue" }, { "SEND-Q", 7, "send_queue" }, { "INODE", 9, "inode" }, { "NETNS", 10, "netns" },
  { "LOCAL", -24, local_end }, { "REMOTE", 0, remote_end },
})

local state, NAMES = linux.tcp_state, {}
for number, name in pairs(state) do
  if math.type(number) then NAMES[number] = name:sub(#"TCP_" + 1) end
end
NAMES[state.TCP_CLOSE], NAMES[state.TCP_NEW_SYN_RECV] = "UNCONNECTED", "SYN_RECV"

local function inode_of(sk)
  local socket = sk and sk.sk_socket
  return socket and container_of(socket, "struct socket_alloc", "socket").vfs_inode.i_ino
end

local function unsent(sk) return sk.sk_wmem_alloc.refs.counter - 1 end

local function tcp_queues(sk)
  local tcp = cast("struct tcp_sock *", sk)
  return math.max(cast("int", tcp.rcv_nxt - tcp.copied_seq), 0), cast("unsigned int", tcp.write_seq - tcp.snd_una)
end

--- Returns the bytes that a Unix socket can read: all of a stream, or else the next datagram.
local function unread(sk)
  local head, total = cast("struct sk_buff *", sk.sk_receive_queue), 0
  local skb = head.next
  while skb and skb ~= head do
    if sk.sk_type == linux.sock.SOCK_DGRAM then return skb.len end
    total = total + skb.len - cast("struct unix_skb_parms *", sockets.control_block(skb)).consumed
    skb = skb.next
  end
  return total
end

local function describe_unix(row, sk)
  local unix = cast("struct unix_sock *", sk)
  if unix.addr then
    local start = offsetof("struct unix_address", "name") + offsetof("struct sockaddr_un", "sun_path")
    local name = buf(cast("char *", unix.addr) + start, unix.addr.len - 2, 110) or ""
    -- An abstract name starts with a NUL, and a path ends with one.
    row.path = name:byte(1) == 0 and "@" .. name:sub(2) or name:sub(1, -2)
  end
  row.peer = inode_of(unix.peer)
  if row.state == "LISTEN" then return sk.sk_receive_queue.qlen, sk.sk_max_ack_backlog end
  return try(unread(sk)), unsent(sk)
end

local function describe_internet(row, sk)
  local common = sk.__sk_common
  row.laddr, row.raddr = sockets.addresses(common)
  row.lport, row.rport = common.skc_num, ntohs(common.skc_dport)
  if func() == "udp" then
    return sk.sk_backlog.rmem_alloc.counter - cast("struct udp_sock *", sk).forward_deficit, unsent(sk)
  end
  if common.skc_state == state.TCP_LISTEN then return sk.sk_ack_backlog, sk.sk_max_ack_backlog end
  return tcp_queues(sk)
end

probe(sites, function(args)
  local sk, number = args.sk, args.sk.__sk_common.skc_state
  -- In these two states the kernel keeps a smaller struct, which has only the addresses.
  local is_whole = number ~= state.TCP_TIME_WAIT and number ~= state.TCP_NEW_SYN_RECV
  if number == state.TCP_TIME_WAIT then number = cast("struct inet_timewait_sock *", sk).tw_substate end
  if listening and number ~= state.TCP_LISTEN and number ~= state.TCP_CLOSE or not has_name() then return end
  local row = {
    process = pid() ~= 0 and comm(task().group_leader) or nil, protocol = func(), state = NAMES[number],
    inode = is_whole and inode_of(sk) or nil, netns = sk.__sk_common.skc_net.net.ns.inum,
  }
  local received, sent = (func() == "unix" and describe_unix or describe_internet)(row, sk)
  if port ~= 0 and row.lport ~= port and row.rport ~= port then return end
  row.receive_queue, row.send_queue = is_whole and received or 0, is_whole and sent or 0
  listed:emit(row)
end)
