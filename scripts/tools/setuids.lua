--- Show each call that changes a process's user ids.
---
---   gtr run setuids
---   gtr run setuids -- su nobody -c true
---
--- @area Processes
local report, tool, units = require("report"), require("tool"), require("units")

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local changes = report.events("setuid", {
  report.PID, report.COMM, { "UID", -6, "uid" }, { "CALL", -10, "call" }, { "RESULT", -7, "ret", units.result },
  { "IDS", 0, "ids", function(ids) return table.concat(ids, " ") end },
})

span({ "syscall:setuid", "syscall:setreuid", "syscall:setresuid", "syscall:setfsuid" }, function(args, ret, _, old_uid)
  if not (has_name() and has_result(ret)) then return end
  local ids = {}
  for i = 1, #args do ids[i] = cast("int", args[i]) end
  changes:emit{ comm = comm(), uid = old_uid, call = func(), ret = ret, ids = ids }
end, { enter = function() return uid() end })
