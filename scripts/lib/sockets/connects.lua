--- Follows each attempt to open an outgoing TCP connection to its result.
---
--- Every attempt enters the state SYN_SENT, whether it comes from connect, io_uring, a fast open or an MPTCP
--- subflow, and its result is known when it leaves that state. The exception is an attempt that fails before it can
--- send anything, for example for want of a route or of a free port. Only the caller's return value shows that.
local linux, sockets, tool = require("linux"), require("sockets"), require("tool")
local options = require("sockets.options")

local connects = {}

local errno, state, everywhere = linux.errno, linux.tcp_state, { scope = "system" }
local by_container = output.by_container()

---@class sockets.Attempt
---@field pid integer
---@field comm string
---@field laddr any
---@field lport integer
---@field raddr any
---@field rport integer
---@field ret integer         0, or the negated error number. ECANCELED means that the program gave up
---@field ns integer          the time from the attempt to its result
---@field retransmits integer how often the SYN was sent again

--- Calls `fn(sk, address, ret)` in the kernel for each attempt that failed before it sent a SYN.
local function on_early_failure(fn)
  local in_functions = sockets.probe_returns({ "tcp_v4_connect", "tcp_v6_connect" }, function(args, ret)
    -- An IPv6 socket passes through both functions when it connects to an IPv4 address.
    local is_inner = func() == "tcp_v4_connect" and args.sk.__sk_common.skc_family == linux.af.AF_INET6
    if ret < 0 and not is_inner then fn(args.sk, args.uaddr, ret) end
  end)
  if in_functions then return end
  probe("sysret:connect", function(args, ret)
    if ret >= 0 or ret == -errno.EINPROGRESS then return end
    local sk = sockets.of(args.fd)
    if not sockets.is_tcp_or_mptcp(sk) then return end
    -- A socket that has no port cannot have sent anything.
    if ret == -errno.EADDRNOTAVAIL or cast("struct inet_sock *", sk).inet_sport == 0 then
      fn(sk, args.uservaddr, ret)
    end
  end)
end

--- An attempt can wait for minutes, so this names each address that has left a SYN unanswered, once.
local function report_silence(waiting)
  local unanswered, named = event("unanswered"), {}
  probe("rawtracepoint:tcp_retransmit_skb", function(args)
    local attempt = waiting[args.sk]
    if attempt then unanswered:emit{ comm = attempt.comm, raddr = attempt.raddr, rport = attempt.rport } end
  end, everywhere)
  unanswered:on(function(e)
    local remote = sockets.endpoint(e.raddr, e.rport)
    if named[remote] then return end
    named[remote] = true
    io.stderr:write(("%s: %q is waiting for an answer from %s\n"):format(arg[0], e.comm, remote))
  end)
end

--- Declares --name and --port, and calls `fn(attempt)` in the kernel when an attempt has its result.
---@param fn fun(attempt: sockets.Attempt)
---@param on_unfinished? fun(attempt: sockets.Attempt) host code, for each attempt that has none at the end of the run
function connects.on_result(fn, on_unfinished)
  local has_name, port = tool.name_filter(), options.port("show only this remote port")
  local waiting, begun = map { name = "attempts" }, on_unfinished and count { name = "attempts" }

  local function begin(sk)
    local ends = sockets.ends(sk)
    if not traced(task()) or not has_name() or port ~= 0 and ends.rport ~= port then
      waiting[sk] = nil
      return
    end
    ends.time, ends.container = now(), by_container and container() or nil
    waiting[sk] = ends
    if begun then begun:add() end
  end

  local function finish(sk, failed)
    local start, tcp = waiting[sk], cast("struct tcp_sock *", sk)
    if not start then return end
    waiting[sk] = nil
    -- If no SYN went out and the socket has no error, the result is in the caller's return value.
    if failed and sk.sk_err == 0 and tcp.snd_nxt == tcp.snd_una then return end
    local attempt = sockets.ends(sk)
    attempt.pid, attempt.comm, attempt.retransmits = start.pid, start.comm, tcp.total_retrans
    attempt.ret = not failed and 0 or sk.sk_err ~= 0 and -sk.sk_err or -errno.ECANCELED
    -- With TCP_FASTOPEN_CONNECT the SYN waits for the first write, so only the kernel has timed the handshake.
    local deferred = tcp.fastopen_connect == 1 and not failed and tcp.total_retrans == 0
    attempt.ns = deferred and tcp.srtt_us * 1000 // 8 or now() - start.time
    charge_to(start.container)
    fn(attempt)
  end

  probe("rawtracepoint:inet_sock_set_state", function(args)
    local sk, old, new = args.sk, args.oldstate, args.newstate
    if not sockets.is_tcp(sk) then return end
    if new == state.TCP_SYN_SENT then
      begin(sk)
    elseif (old == state.TCP_SYN_SENT or old == state.TCP_SYN_RECV) and new ~= state.TCP_SYN_RECV then
      finish(sk, new == state.TCP_CLOSE) -- An attempt passes through SYN_RECV when both ends connect at once.
    end
  end, everywhere)

  on_early_failure(function(sk, address, ret)
    local attempt, raddr, rport = sockets.ends(sk), sockets.read_address(address)
    if not raddr or not rport or not has_name() or port ~= 0 and rport ~= port then return end
    attempt.raddr, attempt.rport, attempt.ret, attempt.ns, attempt.retransmits = raddr, rport, ret, 0, 0
    fn(attempt)
  end)

  report_silence(waiting)

  if not on_unfinished then return end
  on_exit(function()
    -- The count tells gtr that the tool saw something, even if no attempt has finished.
    if value(begun) == 0 then return end
    for _, start in pairs(waiting) do
      on_unfinished {
        container = start.container, pid = start.pid, comm = start.comm, laddr = start.laddr, lport = start.lport,
        raddr = start.raddr, rport = start.rport, ret = -errno.EINPROGRESS, ns = now() - start.time,
      }
    end
  end)
end

return connects
