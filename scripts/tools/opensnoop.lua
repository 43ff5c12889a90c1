--- Show each file that is opened, and each attempt that fails.
---
--- The path is the one that the program gave. With --full-paths it is that of the file that was opened, with
--- symbolic links followed. If the attempt failed, it is the given path under the directory that it starts from.
--- An io_uring request that opens a file into a registered slot has no descriptor, and FD shows its result.
---
---   gtr run opensnoop -- git status     the files of a command
---   gtr run opensnoop --failed          every open that fails
---   gtr run opensnoop --name nginx --flags --full-paths
---
--- @area Files
local files, linux, report, tool = require("files"), require("linux"), require("report"), require("tool")
local uring = require("uring")

local MAX_PATH = 4096

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local shows_flags = option("flags", false, "also show the open flags")
local full = option("full-paths", false, "show each path from the root directory")

local columns = {
  report.PID, report.COMM, { "FD", 4, "ret", function(ret) return tostring(math.max(ret, -1)) end, pure = true },
  { "ERR", -7, "ret", function(ret) return ret < 0 and linux.errno[-ret] or "-" end, pure = true },
  { "PATH", 0, full and "full_path" or "path", absent = "(unreadable)" },
}
if shows_flags then
  local function names(flags) return linux.flags(linux.open, flags) end
  table.insert(columns, #columns, { "FLAGS", -32, "flags", names, pure = true })
end
local opened = report.events("open", columns)

local function show(command, ret, call, file)
  local row = { comm = command, ret = ret, flags = call.flags, path = call.path }
  if full then
    row.full_path = file and path(file, MAX_PATH) or call.path and files.full_path(call.directory, call.path, MAX_PATH)
  end
  opened:emit(row)
end

local function described(directory, name, flags)
  return { directory = directory, path = str(name, MAX_PATH), flags = flags }
end

local function arguments(args)
  local here, O = linux.at.AT_FDCWD, linux.open
  if func() == "creat" then return described(here, args.pathname, O.O_CREAT | O.O_WRONLY | O.O_TRUNC) end
  if func() == "open" then return described(here, args.filename, args.flags) end
  if func() == "openat2" then return described(args.dfd, args.filename, try(args.how.flags) or 0) end
  return described(args.dfd, args.filename, args.flags)
end

-- Probe the return. By then the kernel has read the path, so the path's page is in memory.
probe({ "sysret:open", "sysret:openat", "sysret:openat2", "sysret:creat" }, function(args, ret)
  if has_name() and has_result(ret) then show(comm(), ret, arguments(args), full and files.of(ret)) end
end, { optional = true })

-- A handle has no path, so the path is that of the file.
probe("sysret:open_by_handle_at", function(args, ret)
  if not (has_name() and has_result(ret)) then return end
  local file = files.of(ret)
  show(comm(), ret, { directory = args.mountdirfd, path = file and path(file, MAX_PATH), flags = args.flags }, nil)
end)

uring.on_request({ [uring.op.OPENAT] = true, [uring.op.OPENAT2] = true }, function(req, ret, _, command, call)
  if has_result(ret) then show(command, ret, call, full and uring.opened_file(req)) end
end, function(req)
  local open = cast("struct io_open *", req)
  return has_name() and { directory = open.dfd, path = uring.path(open, MAX_PATH), flags = open.how.flags }
end)
