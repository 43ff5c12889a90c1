--- Show a histogram of TCP's smoothed round-trip times, sampled at each acknowledgement of new data.
---
---   gtr run tcprtt -d 10
---   gtr run tcprtt --port 5432 --by-remote
---
--- @area Network
local report, sockets, tool = require("report"), require("sockets"), require("tool")
local options = require("sockets.options")

local port = options.port("show only the connections with this local or remote port")
local by_remote = option("by-remote", false, "make a histogram for each remote address")
local unit, in_scope = tool.time_unit(), sockets.scope_filter()
local times = hist{ name = unit.name }

probe("rawtracepoint:tcp_probe", function(args)
  local tcp = cast("struct tcp_sock *", args.sk)
  -- Other segments do not change the estimate, so a connection that only receives would repeat a stale one.
  if cast("int", sockets.control_block(args.skb).ack_seq - tcp.snd_una) <= 0 or tcp.srtt_us == 0 then return end
  local ends = (port ~= 0 or by_remote) and sockets.ends(args.sk)
  if port ~= 0 and ends.lport ~= port and ends.rport ~= port or not in_scope(args.sk) then return end
  -- The kernel keeps the time in eighths of a microsecond.
  local time = (tcp.srtt_us >> 3) * 1000 // unit.ns
  sockets.charge(args.sk)
  if by_remote then times[{ raddr = ends.raddr }]:add(time) else times:add(time) end
end, { scope = "system" })

report.summary(times)
