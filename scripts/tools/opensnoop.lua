--- Show each file that is opened, or that fails to be.
---
---   gtr run opensnoop -- git status     the files of a command
---   gtr run opensnoop --failed          every open that fails
---   gtr run opensnoop --name nginx --flags
local linux = require("linux")

local only_failed = option("failed", false, "show only the opens that fail")
local only_name = option("name", nil, "show only the commands with this in their name")
local only_uid = option("uid", nil, "show only this user id")
local with_time = option("timestamp", false, "add the seconds since the start")
local with_uid = option("print-uid", false, "add the user id")
local with_flags = option("flags", false, "add the flags, in octal")

local wanted_uid = only_uid and math.tointeger(tonumber(only_uid))
if only_uid and not wanted_uid then
  io.stderr:write("opensnoop: --uid takes a number, not ", only_uid, "\n")
  exit(2)
end

local CREAT_FLAGS = 0x241 -- O_CREAT | O_WRONLY | O_TRUNC

--- Returns a call's path and flags.
local function request(args)
  if func() == "creat" then return args.pathname, CREAT_FLAGS end
  if func() == "openat2" then return args.filename, try(args.how.flags) or 0 end
  return args.filename, args.flags
end

local opened = event("open")

-- At the return the kernel has read the path, so its page is in memory.
probe({ "sysret:open", "sysret:openat", "sysret:openat2", "sysret:creat" }, function(args, ret)
  if only_failed and ret >= 0 then return end
  if only_name and not comm():find(only_name, 1, true) then return end
  if wanted_uid and uid() ~= wanted_uid then return end
  local name, flags = request(args)
  opened:emit{ comm = comm(), uid = uid(), ret = ret, flags = flags, path = str(name, 1024) }
end, { optional = true })

local function show(time, user, process, command, fd, err, flags, name)
  if with_time then printf("%-12s ", time) end
  if with_uid then printf("%-6s ", user) end
  printf("%-7s %-16s %4s %-7s ", process, command, fd, err)
  if with_flags then printf("%-8s ", flags) end
  print(name)
end

local start

on_start(function()
  start = now()
  show("TIME(s)", "UID", "PID", "COMM", "FD", "ERR", "FLAGS", "PATH")
end)

opened:on(function(e)
  local time = with_time and string.format("%.6f", math.max(e.time - start, 0) / 1e9)
  local flags = with_flags and string.format("%08o", e.flags)
  local err = e.ret < 0 and (linux.errno[-e.ret] or -e.ret) or "-"
  show(time, e.uid, e.pid, e.comm, math.max(e.ret, -1), err, flags, e.path or "(unreadable)")
end)
