--- Show each file that is opened, and each attempt that fails.
---
---   gtr run opensnoop -- git status     the files of a command
---   gtr run opensnoop --failed          every open that fails
---   gtr run opensnoop --name nginx --flags
---
--- @area Files
local linux, report, tool = require("linux"), require("report"), require("tool")

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local columns = {
  report.PID, report.COMM, { "FD", 4, function(e) return math.max(e.ret, -1) end },
  { "ERR", -7, function(e) return e.ret < 0 and linux.errno[-e.ret] or nil end },
  { "PATH", 0, function(e) return e.path or "(unreadable)" end },
}
if option("flags", false, "also show the open flags") then
  table.insert(columns, #columns, { "FLAGS", -32, function(e) return linux.flags(linux.open, e.flags) end })
end
local opened = report.events("open", columns)

--- Returns a call's path and flags.
local function request(args)
  if func() == "creat" then return args.pathname, linux.open.O_CREAT | linux.open.O_WRONLY | linux.open.O_TRUNC end
  if func() == "openat2" then return args.filename, try(args.how.flags) or 0 end
  return args.filename, args.flags
end

-- Probe the return. By then the kernel has read the path, so the path's page is in memory.
probe({ "sysret:open", "sysret:openat", "sysret:openat2", "sysret:creat" }, function(args, ret)
  if not (has_name() and has_result(ret)) then return end
  local name, flags = request(args)
  opened:emit{ comm = comm(), ret = ret, flags = flags, path = str(name, 1024) }
end, { optional = true })
