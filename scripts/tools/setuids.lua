--- Show each call that changes a process's user ids.
---
--- That includes the exec of a set-user-ID program, which is shown with the new effective id.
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

-- The wildcard takes in setuid, setreuid, setresuid and setfsuid, and the forms that 32-bit programs use.
span("syscall:set*uid*", function(args, ret, _, old_uid)
  if not (has_name() and has_result(ret)) then return end
  local ids = {}
  for i = 1, #args do ids[i] = cast("int", args[i]) end
  changes:emit{ comm = comm(), uid = old_uid, call = func(), ret = ret, ids = ids }
end, { enter = function() return uid() end })

local function effective_uid() return task().cred.euid.val end

span({ "syscall:execve", "syscall:execveat" }, function(_, ret, _, old)
  if effective_uid() ~= old and has_name() and has_result(ret) then
    changes:emit{ comm = comm(), uid = uid(), call = func(), ret = ret, ids = { effective_uid() } }
  end
end, { enter = effective_uid })
