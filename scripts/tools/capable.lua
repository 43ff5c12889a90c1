--- Show each check of a capability, and whether it passed.
---
---   gtr run capable -- ping -c1 localhost
---   gtr run capable --failed
---
--- @area Processes
local linux, report, tool = require("linux"), require("report"), require("tool")

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local checks = report.events("capability", {
  report.PID, report.COMM, { "UID", -6, "uid" }, { "CAPABILITY", -24, "capability" }, { "ALLOWED", 0, "allowed" },
})

local function checked(capability, ret)
  if has_name() and has_result(ret) then
    checks:emit{ comm = comm(), uid = uid(), capability = linux.capability[capability], allowed = ret == 0 }
  end
end

local where = tool.first_site("tracepoint:capability:cap_capable", "kernel:cap_capable")
if where:startswith("tracepoint:") then
  probe(where, function(args) checked(args.cap, args.ret) end)
else
  span(where, function(args, ret) checked(args.cap, ret) end)
end
