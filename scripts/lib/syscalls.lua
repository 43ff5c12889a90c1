--- Decodes the arguments of system calls. A probe reads them, and host code formats them as strace does.
--- It knows only the common calls. syscall.capture() and syscall.format() know all, and compile faster.
local linux = require("linux")
local sockets = require("sockets")

local syscalls = {}

local LONGEST_PATH, LONGEST_DATA, LONGEST_ADDRESS = 1024, 32, 128

-- Each key lists the kinds of a call's arguments, up to the last one that is not a plain number.
-- "-" is a plain number. "in" is a buffer whose length is the next argument, and "out" is a buffer
-- whose length is the call's result.
local SIGNATURES = {
  ["path"] = "access acct chdir chmod chown chroot creat lchown listxattr llistxattr lstat mkdir mknod rmdir stat "
    .. "statfs swapoff swapon truncate umount2 unlink utime utimes memfd_create",
  ["path path"] = "getxattr lgetxattr link lremovexattr lsetxattr pivot_root removexattr rename setxattr symlink",
  ["path path path"] = "mount",
  ["path out"] = "readlink",
  ["path open mode"] = "open",
  ["path argv"] = "execve",
  ["path dirfd path"] = "symlinkat",
  ["dirfd path"] = "faccessat faccessat2 fchownat futimesat mknodat name_to_handle_at newfstatat openat2 statx "
    .. "unlinkat utimensat",
  ["dirfd path mode"] = "fchmodat fchmodat2 mkdirat",
  ["dirfd path out"] = "readlinkat",
  ["dirfd path open mode"] = "openat",
  ["dirfd path argv"] = "execveat",
  ["dirfd path dirfd path"] = "linkat renameat renameat2",
  ["- path"] = "fgetxattr fremovexattr fsetxattr inotify_add_watch",
  ["- in"] = "pwrite64 write",
  ["- out"] = "pread64 read",
  ["- in - msg address"] = "sendto",
  ["- out - msg"] = "recvfrom",
  ["- - msg"] = "recvmsg sendmsg",
  ["- address"] = "bind connect",
  ["af sock"] = "socket socketpair",
  ["- - seek"] = "lseek",
  ["hex - prot map fd"] = "mmap",
  ["hex - prot"] = "mprotect",
  ["hex - madvise"] = "madvise",
  ["hex"] = "brk mremap munmap",
  ["signal"] = "rt_sigaction",
  ["- signal"] = "kill tkill",
  ["- - signal"] = "tgkill",
  ["clone hex"] = "clone",
}

---@type table<string, string[]>
local kinds = {}
for signature, names in pairs(SIGNATURES) do
  local list = {}
  for kind in signature:gmatch("%S+") do list[#list + 1] = kind end
  for name in names:gmatch("%S+") do kinds[name] = list end
end

--- For a probe at a system call. Returns a record of the call's arguments by position, in which each
--- pointer to a string or a buffer is replaced by its contents.
---@param args table
---@param ret? integer nil at the entry
function syscalls.read(args, ret)
  local values = {}
  for i = 1, #args do
    local kind = kinds[func()] and kinds[func()][i]
    if kind == "path" then values[i] = str(args[i], LONGEST_PATH)
    elseif kind == "argv" then values[i] = argv(args[i])
    elseif kind == "in" then values[i] = buf(args[i], math.min(args[i + 1], LONGEST_DATA), LONGEST_DATA)
    elseif kind == "out" then values[i] = buf(args[i], math.min(ret or -1, LONGEST_DATA), LONGEST_DATA)
    elseif kind == "address" then values[i] = buf(args[i], args[i + 1], LONGEST_ADDRESS)
    else values[i] = args[i] end
  end
  return values
end

local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r", ['"'] = '\\"', ["\\"] = "\\\\" }

local function quoted(text)
  return '"' .. text:gsub('[%c"\\\128-\255]', function(c) return ESCAPES[c] or ("\\%o"):format(c:byte()) end) .. '"'
end

local function flags_of(names) return function(v) return linux.flags(names, v) end end
local function one_of(names) return function(v) return names[v] or tostring(v) end end
local function data(text, length) return quoted(text) .. (length > #text and "..." or "") end

local shown = {
  path = quoted, address = sockets.address, ["in"] = data, out = function(text, _, ret) return data(text, ret) end,
  argv = function(text) return "[" .. quoted(text) .. "]" end,
  dirfd = function(fd) return fd == linux.at.AT_FDCWD and "AT_FDCWD" or tostring(fd) end,
  fd = function(fd) return tostring(fd << 32 >> 32 == 0xffffffff and -1 or fd) end,
  mode = function(mode) return ("%#o"):format(mode) end,
  hex = function(address) return address == 0 and "NULL" or ("%#x"):format(address) end,
  af = one_of(linux.af), seek = one_of(linux.seek), signal = one_of(linux.signal), madvise = one_of(linux.madvise),
  open = flags_of(linux.open), sock = flags_of(linux.sock), msg = flags_of(linux.msg),
  prot = flags_of(linux.prot), map = flags_of(linux.map), clone = flags_of(linux.clone),
}

local RETURNS_ADDRESS = { brk = true, mmap = true, mremap = true, shmat = true }

--- For host code. Formats a call as one line, such as `openat(AT_FDCWD, "/etc", O_RDONLY, 0) = 3`.
---@param name string
---@param values table the record that syscalls.read returned
---@param count integer how many arguments the call has
---@param ret? integer nil for a call that does not return
---@return string
function syscalls.format(name, values, count, ret)
  local words = {}
  for i = 1, count do
    local show = kinds[name] and shown[kinds[name][i]] or tostring
    words[i] = values[i] == nil and "NULL" or show(values[i], values[i + 1], ret)
  end
  local result = ret or "?"
  if ret and ret < 0 and linux.errno[-ret] then
    result = "-1 " .. linux.errno[-ret]
  elseif ret and RETURNS_ADDRESS[name] then
    result = ("%#x"):format(ret)
  end
  return ("%s(%s) = %s"):format(name, table.concat(words, ", "), result)
end

return syscalls
