--- Remembers which traced process owns each socket. Much of TCP's work is done in interrupts and timers, where the
--- current task has nothing to do with the socket.
---
--- The owner is the process that connects, listens on or accepts the socket. For a socket that is older than the
--- run, it is the process that has it open under -p, and otherwise the first that is seen to use or close it.
local files, linux, sockets = require("files"), require("linux"), require("sockets")
local held = require("sockets.held")

local owners = {}

local state, everywhere = linux.tcp_state, { scope = "system" }
local is_dead = sockets.flag_test("SOCK_DEAD")

local function key(sk) return cast("long", sk) end

local function inode_of(sk) return try(sk.sk_socket.file.f_inode.i_ino) or 0 end

local function port_key(sk, rport)
  local protocol = sk.sk_protocol == linux.ipproto.IPPROTO_MPTCP and linux.ipproto.IPPROTO_TCP or sk.sk_protocol
  return { sk.__sk_common.skc_net.net.ns.inum, protocol, ntohs(cast("struct inet_sock *", sk).inet_sport), rport }
end

--- Calls `fn(sk)` in the kernel when a traced task sends or receives on a socket of any kind.
local function on_use(fn)
  if kernel.has_site("rawtracepoint:sock_send_length") then
    probe({ "rawtracepoint:sock_send_length", "rawtracepoint:sock_recv_length" }, function(args)
      if args.sk then fn(args.sk) end
    end)
  else
    probe((files.sites("syscall", { sockets.SENDS, sockets.RECEIVES })), function(args)
      local sk = sockets.of(args[1])
      if sk then fn(sk) end
    end)
  end
end

--- Tells whether a connection still waits for accept, and so has no file yet. One that was closed has none either.
local function awaits_accept(sk) return sk.sk_socket == nil and not is_dead(sk) end

--- Starts to track owners. Call it before you declare your own probes, so that they find the owners up to date.
--- It returns two probe functions, each of which returns a sockets.Owner, or nil if no traced process is the owner.
---@param for_packets? boolean whether to track the sockets of all protocols, and the ports of all sockets
---@return fun(sk: any): sockets.Owner? owner_of
---@return fun(namespace: integer, protocol: integer, lport: integer, rport: integer): sockets.Owner? owner_of_port
function owners.track(for_packets)
  -- Probes put a socket in the first map by its address. Host code knows only its inode number, which is far smaller.
  local by_socket, by_port = map { name = "sockets" }, map { name = "ports" }
  local has_target = target() ~= nil

  local function claim_port(sk, rport) by_port[port_key(sk, rport)] = sockets.current_process() end

  local function note(sk, owner) by_socket[key(sk)] = { pid = owner.pid, comm = owner.comm, inode = inode_of(sk) } end

  local function claim(sk) note(sk, sockets.current_process()) end

  --- Returns the owner that was noted for this very socket. The kernel soon gives a closed socket's address to
  --- another. TCP's entries are replaced when that happens, but only the inode can tell other sockets apart.
  local function noted_owner(sk)
    local entry = by_socket[key(sk)]
    if not entry or not sockets.is_tcp_or_mptcp(sk) and entry.inode ~= inode_of(sk) then
      entry = has_target and by_socket[inode_of(sk)] or nil
    end
    return entry and { pid = entry.pid, comm = entry.comm }
  end

  local function holder_of(sk)
    local parent = sockets.mptcp_parent(sk)
    return noted_owner(sk) or parent and noted_owner(parent)
  end

  probe("rawtracepoint:inet_sock_set_state", function(args)
    local sk, old, new = args.sk, args.oldstate, args.newstate
    if not sockets.is_tcp_or_mptcp(sk) then return end
    -- An incoming connection starts as a copy of its listener, and that includes the state.
    local is_incoming = old == state.TCP_LISTEN and new ~= state.TCP_CLOSE
    local opens = new == state.TCP_SYN_SENT or new == state.TCP_LISTEN
    if is_incoming or opens then by_socket[key(sk)] = nil end
    if is_incoming then return end
    -- Only a task's own call opens a socket or leads to these states. MPTCP's subflows are left to a kernel thread.
    local by_task = opens or new == state.TCP_FIN_WAIT1 or new == state.TCP_LAST_ACK
    local owner = holder_of(sk)
    if not owner and by_task and traced(task()) and not sockets.mptcp_parent(sk) then
      owner = sockets.current_process()
    end
    if not owner then return end
    -- The socket gets an entry of its own, because it can outlive its inode and its MPTCP socket.
    if not by_socket[key(sk)] then note(sk, owner) end
    if new == state.TCP_LISTEN or for_packets and old == state.TCP_SYN_SENT then
      by_port[port_key(sk, ntohs(sk.__sk_common.skc_dport))] = owner
    end
  end, everywhere)

  probe("rawtracepoint:tcp_destroy_sock", function(args)
    local parent = sockets.mptcp_parent(args.sk)
    by_socket[key(args.sk)] = nil
    if parent and parent.__sk_common.skc_state == state.TCP_CLOSE then by_socket[key(parent)] = nil end
  end, everywhere)

  sockets.on_accept(function(sk)
    claim(sk)
    if not by_port[port_key(sk, 0)] then claim_port(sk, 0) end
  end)

  local function claim_if_new(sk)
    if not (for_packets or sockets.is_tcp_or_mptcp(sk)) or noted_owner(sk) then return end
    claim(sk)
    if for_packets and sockets.is_internet(sk) then claim_port(sk, ntohs(sk.__sk_common.skc_dport)) end
  end
  -- In a trace of the whole system this would add work to every send and receive, and decide nothing about the scope.
  if scoped() then on_use(claim_if_new) end
  if for_packets then
    sockets.on_bind(function(sk, _, ret)
      if ret == 0 and not sockets.is_tcp_or_mptcp(sk) then claim_if_new(sk) end
    end)
  end

  on_start(function()
    if has_target then
      local found, may_have_ports = held.sockets(target())
      for inode, owner in pairs(found) do by_socket[inode] = { pid = owner.pid, comm = owner.comm, inode = inode } end
      if not may_have_ports then return end
      held.each_port(target(), found, function(namespace, protocol, lport, rport, owner)
        if for_packets or rport == 0 then by_port[{ namespace, protocol, lport, rport }] = owner end
      end)
    elseif scoped() then
      io.stderr:write(arg[0], ": a socket that is open already counts only from its next use\n")
    end
  end)

  local function owner_of(sk)
    local owner = holder_of(sk)
    if owner or not sockets.is_tcp(sk) then return owner end
    -- Without a target, a listener that is older than the run is known only by the port of what it accepts.
    local listens = not has_target and sk.__sk_common.skc_state == state.TCP_LISTEN
    if listens or awaits_accept(sk) then return by_port[port_key(sk, 0)] end
  end

  return owner_of, function(namespace, protocol, lport, rport)
    return by_port[{ namespace, protocol, lport, rport }] or by_port[{ namespace, protocol, lport, 0 }]
  end
end

return owners
