--- Show a histogram of each listening socket's backlog, measured when a connection arrives.
---
---   gtr run tcpsynbl -d 60
---
--- @area Network
local report, sockets, tool = require("report"), require("sockets"), require("tool")

local in_scope = sockets.scope_filter()
local queued = hist()

probe(tool.first_site("kernel:tcp_conn_request"), function(args)
  local sk = args.sk
  if in_scope(sk) then
    sockets.charge(sk)
    queued[{ port = sk.__sk_common.skc_num, limit = sk.sk_max_ack_backlog }]:add(sk.sk_ack_backlog)
  end
end, { scope = "system" })

report.summary(queued)
