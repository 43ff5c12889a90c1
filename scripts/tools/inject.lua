--- Make chosen system calls of a command fail, to see how it copes.
---
--- A call that fails does nothing. Calls are counted over all threads and descendants. It needs --unsafe.
---
---   gtr run inject --unsafe --syscall openat --error ENOSPC --after 3 -- tar xf a.tar
---   gtr run inject --unsafe --syscall write,fsync --error EIO --path /data/ --times 1 -- ./server
---   gtr run inject --unsafe --syscall connect --error ETIMEDOUT --percent 10 -- ./client
---
--- @area System calls
local files, linux, report, tool = require("files"), require("linux"), require("report"), require("tool")

local names = option("syscall", nil, "the system calls that fail, separated by commas")
local error_name = option("error", "EIO", "the error that they fail with, by name or number")
local after = option("after", 0, "let this many calls pass first")
local times = option("times", 0, "fail only this many calls; 0 is no limit")
local every_nth = option("every", 1, "from then on, fail only the first of every so many calls")
local percent = option("percent", 100, "fail each of those calls with this chance")
local text = option("path", nil, "count only the calls whose path, or whose descriptor's, contains this text")
local has_name = tool.name_filter()

local errno = math.tointeger(tonumber(error_name)) or linux.errno[error_name:upper()]
if not names then tool.usage("name the calls that fail, as in --syscall openat") end
if not errno or errno < 1 or errno > 4095 then tool.usage("there is no error named %s", error_name) end
for name, count in pairs { after = after, times = times, every = every_nth } do
  local least = name == "every" and 1 or 0
  if count < least or count % 1 ~= 0 then tool.usage("--%s takes a whole number, from %d", name, least) end
end
if percent < 0 or percent > 100 then tool.usage("--percent takes a number from 0 to 100") end
local chance = math.floor(percent / 100 * (1 << 32))

local injected = report.events("injection", {
  report.PID, report.COMM, { "CALL", -16, "call" }, { "NUMBER", 7, "number" },
  { "ERROR", -12, "error" }, { "PATH", 0, "path" },
})

-- For each call that names a file, the position of that name. 0 stands for a descriptor as the first argument.
local FILE_AT = {}
for position, calls in pairs {
  [0] = "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 fsync fdatasync ftruncate "
    .. "fallocate fstat fstatfs fchmod fchown fcntl flock getdents64 ioctl lseek close sendfile",
  "open creat stat lstat access truncate unlink rename link mkdir rmdir chdir chmod chown readlink statfs execve",
  "openat openat2 newfstatat statx faccessat faccessat2 unlinkat renameat renameat2 linkat mkdirat fchmodat "
    .. "fchownat readlinkat execveat",
} do
  for call in calls:gmatch("%S+") do FILE_AT[call] = position end
end
local SECOND_AT = { rename = 2, link = 2, renameat = 4, renameat2 = 4, linkat = 4 }

local sites = {}
for call in names:gmatch("[^,%s]+") do
  if not kernel.has_site("syscall:" .. call) then tool.usage("there is no system call named %s", call) end
  if text and not FILE_AT[call] then tool.usage("--path does not work with %s, which names no file", call) end
  sites[#sites + 1] = "syscall:" .. call
end

local function file_in(args)
  local position = FILE_AT[func()]
  if position == 0 then return path(files.of(args[1]), 4096) end
  local second = text and SECOND_AT[func()] and str(args[SECOND_AT[func()]], 4096)
  if second and second:find(text, 1, true) then return second end
  return position and str(args[position], 4096)
end

probe(sites, function(args)
  local file = file_in(args)
  if not has_name() or text and not (file and file:find(text, 1, true)) then return end
  local number = serial()
  if number <= after or (number - after - 1) % every_nth ~= 0 or random() >= chance then return end
  if times > 0 and serial() > times then return end
  override(-errno)
  injected:emit { comm = comm(), call = func(), number = number, error = linux.errno[errno], path = file }
end)
