--- Traces the data that tasks send and receive on sockets, by system calls, io_uring, AIO, splice or zero-copy.
local files, linux, sockets = require("files"), require("linux"), require("sockets")

local transfers = {}

--- The system calls that can receive from a socket into memory, and whose first argument is its descriptor.
local RECEIVES = { "preadv2", table.unpack(sockets.RECEIVES) }

--- With these flags, a receive takes nothing from the stream of data.
local LEAVES_DATA = linux.msg.MSG_PEEK | linux.msg.MSG_ERRQUEUE

--- Calls `fn(sk, bytes, memory, size, is_vector)` in the kernel for each message that a system call receives.
--- `memory` is either a buffer of `size` bytes, or an array of `size` iovecs.
---@param fn fun(sk: any, bytes: integer, memory: any, size: integer, is_vector: boolean)
function transfers.on_receive_call(fn)
  probe((files.sites("sysret", { RECEIVES, { "recvmmsg" } })), function(args, ret)
    local call, sk = func(), ret > 0 and sockets.of(args[1]) or nil
    if not sk or call:startswith("recv") and args.flags & LEAVES_DATA ~= 0 then return end
    if call == "read" or call == "recvfrom" then
      fn(sk, ret, args[2], args[3], false)
    elseif call == "recvmsg" then
      fn(sk, ret, args[2].msg_iov, args[2].msg_iovlen, true)
    elseif call == "recvmmsg" then
      for i = 0, ret - 1 do
        local message = args[2][i]
        fn(sk, message.msg_len, message.msg_hdr.msg_iov, message.msg_hdr.msg_iovlen, true)
      end
    else
      fn(sk, ret, args[2], args[3], true)
    end
  end)
end

--- Calls `fn(sk, bytes, saved)` in the kernel for each other receive: those of io_uring and AIO, and those that
--- splice makes for a protocol that cannot hand over its pages. If the kernel cannot show them, it reports the number
--- of io_uring and AIO requests at the end of the run instead.
---@param functions string[] the kernel's recvmsg functions for the wanted kind of socket
---@param save fun(iterator: any): any a probe function that runs first, with the `struct iov_iter *` to be filled
---@param fn fun(sk: any, bytes: integer, saved: any)
function transfers.on_other_receive(functions, save, fn)
  if not kernel.has_site("kernel:sock_read_iter") then return files.report_asynchronous() end
  local sites, kinds = { "kernel:sock_read_iter" }, kernel.constants("enum iter_type")
  for _, name in ipairs(functions) do sites[#sites + 1] = "kernel:" .. name end
  local function enter(args)
    if func() == "sock_read_iter" then
      -- A system call waits for its read, and so gives no function to call on completion.
      local kind = args.to.iter_type
      if args.iocb.ki_complete == nil and (kind == kinds.ITER_UBUF or kind == kinds.ITER_IOVEC) then return false end
      return { sk = cast("struct socket *", args.iocb.ki_filp.private_data).sk, data = save(args.to) }
    end
    -- io_uring asks with every receive how much data is left. No system call does.
    if cast("int", args.msg.msg_get_inq) == 0 or args.flags & LEAVES_DATA ~= 0 then return false end
    local sk
    if func() == "__unix_dgram_recvmsg" then sk = args.sk else sk = args.sock.sk end
    return { sk = sk, data = save(args.msg.msg_iter) }
  end
  span(sites, function(_, ret, _, saved)
    if ret > 0 then fn(saved.sk, ret, saved.data) end
  end, { enter = enter, optional = true })
end

--- Calls `fn(sk, bytes)` in the kernel when data is spliced from a socket, without passing through a receive.
---@param fn fun(sk: any, bytes: integer)
function transfers.on_splice(fn)
  local in_function = sockets.probe_returns({ "skb_splice_bits" }, function(args, ret)
    if ret > 0 and args.sk then fn(args.sk, ret) end
  end)
  if in_function then return end
  files.on_transfer(function(operation, fd, ret)
    local sk = operation == "read" and ret > 0 and sockets.of(fd) or nil
    if sk and sk.sk_socket.ops.splice_read ~= nil then fn(sk, ret) end
  end)
end

--- Calls `fn(sk, bytes)` in the kernel when TCP maps received data into a process, or hands its pages to io_uring.
local function on_zero_copy_receive(fn)
  local function received(sk, request, size)
    local has_copy = size >= offsetof("struct tcp_zerocopy_receive", "flags")
    fn(sk, request.length + (has_copy and math.max(request.copybuf_len, 0) or 0))
  end
  sockets.probe_returns({ "io_zcrx_recv_skb" }, function(args, ret) fn(args.skb.sk, ret) end)
  local in_function = sockets.probe_returns({ "tcp_zerocopy_receive" }, function(args, ret)
    if ret == 0 then received(args.sk, args.zc, sizeof("struct tcp_zerocopy_receive")) end
  end)
  if in_function then return end
  local TCP_ZEROCOPY_RECEIVE = 35
  probe("sysret:getsockopt", function(args, ret)
    if ret ~= 0 or args.level ~= linux.ipproto.IPPROTO_TCP or args.optname ~= TCP_ZEROCOPY_RECEIVE then return end
    received(sockets.of(args.fd), cast("struct tcp_zerocopy_receive *", args.optval), args.optlen[0])
  end)
end

--- Calls `fn(sk, bytes)` in the kernel for each send, on a kernel that has no tracepoint for it.
local function on_send_without_tracepoint(fn)
  local functions = { "inet_sendmsg", "inet6_sendmsg" }
  if sockets.probe_returns(functions, function(args, ret) fn(args.sock.sk, ret) end) then return end
  probe((files.sites("sysret", { sockets.SENDS, { "pwritev2", "sendmmsg", "splice" } })), function(args, ret)
    local bytes = ret
    if func() == "sendmmsg" then
      bytes = 0
      for i = 0, ret - 1 do bytes = bytes + args[2][i].msg_len end
    end
    fn(sockets.of(func() == "splice" and args[3] or args[1]), bytes)
  end)
end

--- Calls `fn(direction, sk, bytes)` in the kernel when a traced task has sent or received data on a TCP or MPTCP
--- socket. The direction is "sent" or "received". Each byte is reported once, so a peek is not.
---@param fn fun(direction: string, sk: any, bytes: integer)
function transfers.on_tcp(fn)
  local function counter(direction)
    return function(sk, bytes)
      if bytes > 0 and sockets.is_tcp_or_mptcp(sk) then fn(direction, sk, bytes) end
    end
  end
  local sent, received = counter("sent"), counter("received")

  if kernel.has_site("rawtracepoint:sock_send_length") then
    probe("rawtracepoint:sock_send_length", function(args) sent(args.sk, args.ret) end)
    probe("rawtracepoint:sock_recv_length", function(args)
      if args.flags & LEAVES_DATA == 0 then received(args.sk, args.ret) end
    end)
  else
    on_send_without_tracepoint(sent)
    -- A probe on a function's return would miss a receive that was already waiting when the run began.
    transfers.on_receive_call(received)
    transfers.on_other_receive({ "inet_recvmsg", "inet6_recvmsg" }, function() return 0 end, received)
  end
  -- Before Linux 6.5, splice and sendfile have a function of their own. It falls back to an ordinary send if the
  -- protocol cannot send pages.
  if kernel.has_field("struct proto", "sendpage") then
    sockets.probe_returns({ "inet_sendpage" }, function(args, ret)
      if args.sock.sk.__sk_common.skc_prot.sendpage ~= nil then sent(args.sock.sk, ret) end
    end)
  end
  transfers.on_splice(received)
  on_zero_copy_receive(received)
end

return transfers
