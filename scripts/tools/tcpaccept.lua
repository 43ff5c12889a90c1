--- Show each TCP connection that is accepted.
---
---   gtr run tcpaccept
---   gtr run tcpaccept --port 22
---
--- @area Network
local report, sockets, tool = require("report"), require("sockets"), require("tool")
local options = require("sockets.options")

local has_name, port = tool.name_filter(), options.port("show only this local port")
local accepts = report.events("accept", { report.PID, report.COMM, sockets.LOCAL, sockets.REMOTE })

local complete = sockets.on_accept(function(sk)
  local ends = sockets.ends(sk)
  if has_name() and (port == 0 or ends.lport == port) then accepts:emit(ends) end
end)
if not complete then require("files").report_asynchronous() end
