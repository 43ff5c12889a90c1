--- Show each signal that is sent with kill, tkill or tgkill.
---
---   gtr run killsnoop
---   gtr run killsnoop --signal KILL
---
--- @area Processes
local linux, report, tool, units = require("linux"), require("report"), require("tool"), require("units")

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local name = option("signal", nil, "show only this signal, by name or number")
local wanted = name and (tonumber(name) or linux.signal["SIG" .. name:upper():gsub("^SIG", "")])
if name and not wanted then tool.usage("there is no signal named %s", name) end

local signals = report.events("signal", {
  report.PID, report.COMM, { "SIGNAL", -9, "signal", units.signal }, { "TARGET", -7, "target" },
  { "RESULT", 0, "ret", units.result },
})

probe({ "sysret:kill", "sysret:tkill", "sysret:tgkill" }, function(args, ret)
  if has_name() and has_result(ret) and (not wanted or args.sig == wanted) then
    signals:emit{ comm = comm(), signal = args.sig, target = args.pid, ret = ret }
  end
end)
