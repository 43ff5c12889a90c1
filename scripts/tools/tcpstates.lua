--- Show each change of a TCP socket's state, and how long the socket was in the old state.
---
---   gtr run tcpstates
---   gtr run tcpstates --port 443
---
--- @area Network
local linux, report, sockets, units = require("linux"), require("report"), require("sockets"), require("units")
local options = require("sockets.options")

local state = linux.tcp_state
local port = options.port("show only the sockets with this local or remote port")
local owner_of, is_scoped = require("sockets.owners").track(), scoped()
local since = map()

local function short(name) return (name:gsub("^TCP_", "")) end
local changes = report.events("state", {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE,
  { "OLD", -11, "old", short, pure = true }, { "NEW", -11, "new", short, pure = true },
  { "TIME(ms)", 10, "ns", units.ms },
})

probe("rawtracepoint:inet_sock_set_state", function(args)
  local sk, old, new = args.sk, args.oldstate, args.newstate
  if old == new or not sockets.is_tcp(sk) then return end
  local time = now()
  local entered = old ~= state.TCP_CLOSE and since[sk] or nil
  since[sk] = new ~= state.TCP_CLOSE and time or nil
  -- An incoming connection starts as a copy of its listener, whose own state does not change.
  if old == state.TCP_LISTEN and new == state.TCP_SYN_RECV then return end
  local change, owner = sockets.ends(sk), owner_of(sk)
  if is_scoped and not owner or port ~= 0 and change.lport ~= port and change.rport ~= port then return end
  change.pid, change.comm = owner and owner.pid or 0, owner and owner.comm
  change.old, change.new, change.ns = state[old], state[new], entered and time - entered
  sockets.charge(sk)
  changes:emit(change)
end, { scope = "system" })
