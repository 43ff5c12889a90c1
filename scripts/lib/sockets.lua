--- Finds sockets in probes, and formats their addresses in host code.
local files = require("files")
local linux = require("linux")

local sockets = {}

--- The system calls that receive or send data, and whose first argument is the socket's descriptor.
sockets.RECEIVES = { "read", "readv", "recvfrom", "recvmsg" }
sockets.SENDS = { "write", "writev", "sendto", "sendmsg", "sendfile" }

--- For probes. Returns the `struct sock *` for a descriptor of the current task, or nil if it is not a socket.
---@param fd integer
function sockets.of(fd)
  local file = files.of(fd)
  if files.is(file, "S_IFSOCK") then return cast("struct socket *", file.private_data).sk end
end

--- For a probe at a system call. Tells whether the call uses MSG_PEEK, which leaves the data to be received again.
---@param args any
---@return boolean
function sockets.only_peeks(args)
  local call = func()
  return (call == "recvfrom" or call == "recvmsg" or call == "recvmmsg") and args.flags & linux.msg.MSG_PEEK ~= 0
end

--- For probes. Tells whether a `struct sock *` is an IPv4 or IPv6 socket.
---@param sk any
---@return boolean
function sockets.is_internet(sk)
  local family = sk and sk.__sk_common.skc_family
  return family == linux.af.AF_INET or family == linux.af.AF_INET6
end

--- For probes. Tells whether a `struct sock *` is a TCP socket, and so a `struct tcp_sock *`. An MPTCP socket is not
--- one, but each of its subflows is.
---@param sk any
---@return boolean
function sockets.is_tcp(sk)
  return sockets.is_internet(sk) and sk.sk_protocol == linux.ipproto.IPPROTO_TCP
    and sk.sk_type == linux.sock.SOCK_STREAM
end

--- For probes. Tells whether a `struct sock *` is a TCP or an MPTCP socket.
---@param sk any
---@return boolean
function sockets.is_tcp_or_mptcp(sk)
  return sockets.is_tcp(sk) or sockets.is_internet(sk) and sk.sk_protocol == linux.ipproto.IPPROTO_MPTCP
end

--- Returns a probe function that tells whether a socket has one of the kernel's flags, such as "SOCK_DONE".
---@param name string
---@return fun(sk: any): boolean
function sockets.flag_test(name)
  local bit = kernel.constants("enum sock_flags")[name]
  return function(sk) return sk.__sk_common.skc_flags >> bit & 1 == 1 end
end

--- For probes. If a socket is a subflow of an MPTCP socket, returns that MPTCP socket.
---@param sk any
function sockets.mptcp_parent(sk)
  if kernel.has_field("struct tcp_sock", "is_mptcp") and sockets.is_tcp(sk) then
    local tcp = cast("struct tcp_sock *", sk)
    if tcp.is_mptcp then return try(cast("struct mptcp_subflow_context *", tcp.inet_conn.icsk_ulp_data).conn) end
  end
end

--- For probes. Returns the first subflow of an MPTCP socket, which may be nil. Returns any other socket as it is.
---@param sk any
function sockets.first_subflow(sk)
  if kernel.has_field("struct tcp_sock", "is_mptcp") and sk.sk_protocol == linux.ipproto.IPPROTO_MPTCP then
    return cast("struct mptcp_sock *", sk).first
  end
  return sk
end

--- For probes. Returns the kernel's notes on a segment in one of TCP's queues, as a `struct tcp_skb_cb *`.
---@param skb any
function sockets.control_block(skb)
  return cast("struct tcp_skb_cb *", cast("char *", skb) + offsetof("struct sk_buff", "cb"))
end

--- For probes. Returns the address and the port in a `struct sockaddr *`, or nothing if it is not an internet address.
---@param address any
function sockets.read_address(address)
  local four, six = cast("struct sockaddr_in *", address), cast("struct sockaddr_in6 *", address)
  local family = try(four.sin_family)
  if family == linux.af.AF_INET then return ip(four.sin_addr.s_addr), ntohs(four.sin_port) end
  if family == linux.af.AF_INET6 then return ip(six.sin6_addr), ntohs(six.sin6_port) end
end

local PROTOCOLS = {}
for number, name in pairs(linux.ipproto) do
  if type(number) == "number" then PROTOCOLS[number] = name:sub(#"IPPROTO_" + 1) end
end

--- For probes and host code. Returns the name of an IP protocol, such as "UDP", or else its number as text.
---@param number integer
---@return string
function sockets.protocol_name(number) return PROTOCOLS[number] or tostring(number) end

local PF_IO_WORKER = 0x10

--- For probes. Returns the id and name of the current process. io_uring's threads have names of their own,
--- so what they do goes under the process's name.
---@return { pid: integer, comm: string }
function sockets.current_process()
  return { pid = pid(), comm = task().flags & PF_IO_WORKER ~= 0 and comm(task().group_leader) or comm() }
end

--- For probes. Returns the local and the remote address in a `struct sock_common`.
---@param common any
function sockets.addresses(common)
  if common.skc_family == linux.af.AF_INET6 then return ip(common.skc_v6_rcv_saddr), ip(common.skc_v6_daddr) end
  return ip(common.skc_rcv_saddr), ip(common.skc_daddr)
end

local function ends_of(common, lport)
  local process, laddr, raddr = sockets.current_process(), sockets.addresses(common)
  return {
    pid = process.pid, comm = process.comm,
    laddr = laddr, lport = lport, raddr = raddr, rport = ntohs(common.skc_dport),
  }
end

--- For probes. Returns a new record with an internet socket's local and remote addresses and ports,
--- and the id and name of the current process.
---@param sk any
---@return { pid: integer, comm: string, laddr: any, lport: integer, raddr: any, rport: integer }
function sockets.ends(sk)
  -- Use inet_sport, because skc_num has been reset to 0 by the time that a socket closes.
  return ends_of(sk.__sk_common, ntohs(cast("struct inet_sock *", sk).inet_sport))
end

--- For probes. Is like `ends`, for the `struct request_sock *` of a handshake in progress.
---@param request any
function sockets.request_ends(request) return ends_of(request.__req_common, request.__req_common.skc_num) end

--- Probes the returns of those of the named kernel functions that this kernel has and can probe. Unlike a span,
--- this reports no loss for a call that is still waiting when the run ends.
---@param names string[]
---@param fn fun(args: any, ret: any)
---@param options? table as for `probe`
---@return boolean found whether there was any such function
function sockets.probe_returns(names, fn, options)
  local sites = {}
  for _, name in ipairs(names) do
    for _, kind in ipairs { "fexit:", "kretprobe:" } do
      if kernel.has_site(kind .. name) then
        sites[#sites + 1] = kind .. name
        break
      end
    end
  end
  if #sites > 0 then probe(sites, fn, options) end
  return #sites > 0
end

--- Calls `fn(sk)` in the kernel when a traced task accepts a TCP or MPTCP connection.
---@param fn fun(sk: any)
---@return boolean complete false if this kernel shows only system calls, and so not io_uring's accepts
function sockets.on_accept(fn)
  local function accepted(sk)
    if sockets.is_tcp_or_mptcp(sk) then fn(sk) end
  end
  -- Every kind of accept calls this function once it has a connection. A probe on the return of a function that
  -- waits would miss the calls that began before the run.
  local complete = kernel.has_site("kernel:security_sock_graft")
  if complete then
    probe("kernel:security_sock_graft", function(args) accepted(args.sk) end)
  else
    probe({ "sysret:accept", "sysret:accept4" }, function(_, ret) accepted(sockets.of(ret)) end)
  end
  return complete
end

--- Calls `fn(sk, address, ret)` in the kernel when a traced task has tried to bind an internet socket.
--- `address` is the `struct sockaddr *` that it gave. For an MPTCP socket, `sk` may be the first subflow.
---@param fn fun(sk: any, address: any, ret: integer)
function sockets.on_bind(fn)
  -- Where the kernel has the first two functions, MPTCP calls them and not the other two.
  local in_functions =
    sockets.probe_returns({ "inet_bind_sk", "inet6_bind_sk" }, function(args, ret) fn(args.sk, args.uaddr, ret) end)
    or sockets.probe_returns({ "inet_bind", "inet6_bind" }, function(args, ret) fn(args.sock.sk, args.uaddr, ret) end)
  if in_functions then
    -- A call that a security module refuses does not reach those functions.
    sockets.probe_returns({ "security_socket_bind" }, function(args, ret)
      if ret < 0 and sockets.is_internet(args.sock.sk) then fn(args.sock.sk, args.address, ret) end
    end)
  else
    probe("sysret:bind", function(args, ret)
      local sk = sockets.of(args.fd)
      if sockets.is_internet(sk) then fn(sk, args.umyaddr, ret) end
    end)
  end
end

local by_container = output.by_container()

--- For probes. Under --by-container, credits the rest of the firing to the container that made a socket, or to the
--- host if there is no socket. It is for events that do not run in the task that owns the socket.
---@param sk any
function sockets.charge(sk)
  if not by_container then return end
  local state = sk and sk.__sk_common.skc_state
  -- In these two states the kernel keeps a smaller struct, which has no cgroup.
  local is_whole = sk and state ~= linux.tcp_state.TCP_TIME_WAIT and state ~= linux.tcp_state.TCP_NEW_SYN_RECV
  local owner = is_whole and sk.sk_cgrp_data.cgroup
  charge_to(owner and container(owner) or nil)
end

--- Returns a probe function that tells whether a socket is in scope. It is for events that do not run in
--- the task that owns the socket. A socket is in scope if the target has it open, or a traced task uses it.
---@return fun(sk: any): boolean
function sockets.scope_filter()
  if not scoped() then return function() return true end end
  local owner_of = require("sockets.owners").track()
  return function(sk) return owner_of(sk) ~= nil end
end

--- For host code. Formats an address and a port, as in "10.0.0.1:80" or "[::1]:80".
---@param address string
---@param port integer
---@return string
function sockets.endpoint(address, port)
  return string.format(address:find(":", 1, true) and "[%s]:%d" or "%s:%d", address, port)
end

--- Report columns for the record that sockets.ends returns.
sockets.LOCAL = { "LOCAL", -22, function(e) return sockets.endpoint(e.laddr, e.lport) end, pure = true }
sockets.REMOTE = { "REMOTE", -22, function(e) return sockets.endpoint(e.raddr, e.rport) end, pure = true }

local function ipv6_text(bytes)
  local text = string.format(":%x:%x:%x:%x:%x:%x:%x:%x:", string.unpack(">I2I2I2I2I2I2I2I2", bytes))
  for zeros = 8, 2, -1 do
    local short, found = text:gsub(":" .. ("0:"):rep(zeros), "::", 1)
    if found > 0 then return (short:gsub("^:([^:])", "%1"):gsub("([^:]):$", "%1")) end
  end
  return text:sub(2, -2)
end

--- For host code. Formats the bytes of a `struct sockaddr` as text.
---@param bytes string
---@return string
function sockets.address(bytes)
  if #bytes < 2 then return "{}" end
  local family = string.unpack("<I2", bytes)
  if family == linux.af.AF_INET and #bytes >= 8 then
    return sockets.endpoint(string.format("%d.%d.%d.%d", bytes:byte(5, 8)), (string.unpack(">I2", bytes, 3)))
  elseif family == linux.af.AF_INET6 and #bytes >= 24 then
    return sockets.endpoint(ipv6_text(bytes:sub(9, 24)), (string.unpack(">I2", bytes, 3)))
  elseif family == linux.af.AF_UNIX then
    return "unix:" .. bytes:sub(3):gsub("^\0", "@"):match("[^\0]*")
  end
  return linux.af[family] or tostring(family)
end

return sockets
