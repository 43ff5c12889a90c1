--- Show each TCP connection as it closes, with its age and the bytes sent and received.
---
---   gtr run tcplife
---   gtr run tcplife --min 1000 --name nginx
---
--- For a connection that is older than the run, the age counts from the run's start, but the bytes are all of its own.
---
--- @area Network
local linux, report, sockets = require("linux"), require("report"), require("sockets")
local tool, units = require("tool"), require("units")

local state, everywhere = linux.tcp_state, { scope = "system" }
local name, min_ns = option("name", nil, "show only the commands whose name contains this text"), tool.min_ns(0)
local owner_of, is_scoped = require("sockets.owners").track(), scoped()
local has_received_fin, is_dead = sockets.flag_test("SOCK_DONE"), sockets.flag_test("SOCK_DEAD")
local opened, unaccepted, run = map(), map(), shared{ start = now() }
on_start(function() run.start = now() end)

local closed = report.events("close", {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE, { "SENT", 8, "sent", units.size },
  { "RECEIVED", 8, "received", units.size }, { "AGE(ms)", 10, "ns", units.ms },
  { "", 0, "older", function(older) return older and "or more" or "" end, pure = true },
})

local HAS_QUEUED_FIN = {
  [state.TCP_FIN_WAIT1] = true, [state.TCP_FIN_WAIT2] = true, [state.TCP_CLOSING] = true, [state.TCP_LAST_ACK] = true,
}

--- The kernel's count of sent bytes includes each try that a full queue or a firewall on this machine turned back.
--- The sequence numbers do not, but they count a SYN and a FIN as one byte each. The smaller result is the right one.
local function bytes_sent(tcp, last_state, is_outgoing)
  local fin = HAS_QUEUED_FIN[last_state] and tcp.snd_nxt == tcp.write_seq and 1 or 0
  local by_sequence = tcp.bytes_acked + (tcp.snd_nxt - tcp.snd_una & 0xffffffff) - fin - (is_outgoing and 1 or 0)
  return math.max(math.min(tcp.bytes_sent - tcp.bytes_retrans, by_sequence), 0)
end

local function show(life, owner)
  if life.ns < min_ns or is_scoped and not owner then return end
  if name and not (owner and owner.comm:find(name, 1, true)) then return end
  closed:emit{
    pid = owner and owner.pid or 0, comm = owner and owner.comm,
    laddr = life.laddr, lport = life.lport, raddr = life.raddr, rport = life.rport,
    ns = life.ns, sent = life.sent, received = life.received, older = life.older,
  }
end

probe("rawtracepoint:inet_sock_set_state", function(args)
  local sk, old, new = args.sk, args.oldstate, args.newstate
  if not sockets.is_tcp(sk) then return end
  if new == state.TCP_SYN_SENT or old == state.TCP_LISTEN and new == state.TCP_SYN_RECV then
    opened[sk] = { time = now(), is_outgoing = new == state.TCP_SYN_SENT }
  end
  if new ~= state.TCP_CLOSE or old == state.TCP_CLOSE or old == state.TCP_LISTEN then return end
  local start, life, tcp = opened[sk], sockets.ends(sk), cast("struct tcp_sock *", sk)
  opened[sk] = nil
  life.ns, life.older = now() - (start and start.time or run.start), not start
  life.sent = bytes_sent(tcp, old, start and start.is_outgoing)
  life.received = tcp.bytes_received - (has_received_fin(sk) and 1 or 0)
  sockets.charge(sk)
  local owner = owner_of(sk)
  life.pid, life.comm = owner and owner.pid or 0, owner and owner.comm or ""
  -- A connection can be reset while it waits in the listener's queue. It is shown once it is known who accepts it.
  if sk.sk_socket == nil and not is_dead(sk) then unaccepted[sk] = life else show(life, owner) end
end, everywhere)

local function show_unaccepted(sk, acceptor)
  local life = unaccepted[sk]
  if not life then return end
  unaccepted[sk] = nil
  sockets.charge(sk)
  show(life, acceptor or life.pid ~= 0 and { pid = life.pid, comm = life.comm } or nil)
end

sockets.on_accept(function(sk)
  local subflow = sockets.first_subflow(sk)
  if subflow then show_unaccepted(subflow, sockets.current_process()) end
end)
probe("rawtracepoint:tcp_destroy_sock", function(args) show_unaccepted(args.sk, nil) end, everywhere)
