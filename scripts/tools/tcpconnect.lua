--- Show each attempt to open an outgoing TCP connection, with its result and how long that took.
---
---   gtr run tcpconnect -- curl example.com
---   gtr run tcpconnect --port 443 --failed
---
--- @area Network
local connects, report, sockets = require("sockets.connects"), require("report"), require("sockets")
local tool, units = require("tool"), require("units")

local is_wanted = tool.failure_filter()
local attempts = report.events("connect", {
  report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE, { "TIME(ms)", 10, "ns", units.ms },
  { "RESULT", 0, "ret", function(ret) return ret == 0 and "connected" or units.result(ret) end, pure = true },
})

local function show_unfinished(attempt)
  if output.is_json() then return output.record("connect", attempt) end
  if attempt.container then printf("%-20s ", attempt.container) end
  printf("%-7d %-16s still waits for %s, after %s\n",
    attempt.pid, attempt.comm, sockets.endpoint(attempt.raddr, attempt.rport), units.time(attempt.ns))
end

connects.on_result(function(attempt)
  if is_wanted(attempt.ret) then attempts:emit(attempt) end
end, show_unfinished)
