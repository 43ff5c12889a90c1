--- Show histograms of the latency of OpenSSL's handshakes, reads and writes.
---
---   gtr run ssllatency -p 181 -d 60
---
--- @area Network
local openssl, report, tool = require("openssl"), require("report"), require("tool")

local unit = tool.time_unit()
local times = hist{ name = unit.name }

openssl.on_call(function(_, ns) times[{ call = func() }]:add(ns // unit.ns) end)

report.summary(times)
