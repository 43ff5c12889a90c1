--- Show each call of stat or a related system call, with its path.
---
---   gtr run statsnoop -- python3 -c pass
---   gtr run statsnoop --failed
---
--- @area Files
local files, linux, report, tool = require("files"), require("linux"), require("report"), require("tool")
local units, uring = require("units"), require("uring")

local MAX_PATH = 4096

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local asked = report.events("stat", {
  report.PID, report.COMM, { "CALL", -10, "call" }, { "RESULT", -7, "ret", units.result }, { "PATH", 0, "path" },
})

local function show(command, call, ret, name)
  -- With AT_EMPTY_PATH, a call that has no path is an fstat. Without that flag it fails.
  local is_fstat = (name or "") == "" and ret ~= -linux.errno.ENOENT and ret ~= -linux.errno.EFAULT
  if not is_fstat then asked:emit{ comm = command, call = call, ret = ret, path = name } end
end

local sites, path_position = files.sites("sysret", {
  { "stat", "lstat", "statfs", "stat64", "lstat64", "statfs64", "oldstat", "oldlstat" },
  { "newfstatat", "statx", "fstatat64" },
})

probe(sites, function(args, ret)
  if has_name() and has_result(ret) then show(comm(), func(), ret, str(args[path_position[func()]], MAX_PATH)) end
end)

uring.on_request({ [uring.op.STATX] = true }, function(_, ret, _, command, call)
  if has_result(ret) then show(command, "io_uring", ret, call.path) end
end, function(req) return has_name() and { path = uring.path(cast("struct io_statx *", req), MAX_PATH) } end)
