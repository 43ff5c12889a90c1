--- Finds open files in probes, and traces the operations on them.
local linux = require("linux")

local files = {}

--- The system calls that read or write data, and whose first argument is the file's descriptor.
files.READS = { "read", "readv", "pread64", "preadv", "preadv2" }
files.WRITES = { "write", "writev", "pwrite64", "pwritev", "pwritev2" }

local FMODE_CREATED, OVERLAYFS_SUPER_MAGIC = 1 << 20, 0x794c7630

--- The system calls that move data between two descriptors,
--- with the argument positions of the source and the destination.
local TRANSFERS = { sendfile = { 2, 1 }, sendfile64 = { 2, 1 }, splice = { 1, 3 }, copy_file_range = { 1, 3 } }

--- Calls `fn(operation, fd, ret, ns)` in the kernel twice for each call that moves data between two
--- descriptors: once as a "read" of the source, and once as a "write" of the destination.
---@param fn fun(operation: string, fd: integer, ret: integer, ns: integer)
---@param timed? boolean whether to measure `ns`, which needs an extra probe at the call's entry
function files.on_transfer(fn, timed)
  local names = { "sendfile", "sendfile64", "splice", "copy_file_range" }
  local sites = files.sites(timed and "syscall" or "sysret", { names })
  local attach = timed and span or probe
  attach(sites, function(args, ...)
    local positions, ret, ns = TRANSFERS[func()], ...
    fn("read", args[positions[1]], ret, ns)
    fn("write", args[positions[2]], ret, ns)
  end)
end

--- Returns the site at which io_uring requests are submitted, or nil if the kernel has none.
---@return string?
function files.uring_submission()
  -- Linux 6.3 renamed the tracepoint.
  for _, name in ipairs { "rawtracepoint:io_uring_submit_req", "rawtracepoint:io_uring_submit_sqe" } do
    if kernel.has_site(name) then return name end
  end
end

--- Counts io_uring and AIO requests, which bypass the system calls that a tool traces, and reports their
--- number at the end of the run.
function files.report_asynchronous()
  local requests = shared { count = 0 }
  local submission = files.uring_submission()
  if submission then probe(submission, function() requests.count = requests.count + 1 end) end
  probe("sysret:io_submit", function(_, ret) requests.count = requests.count + math.max(ret, 0) end)
  on_exit(function()
    if requests.count > 0 then
      io.stderr:write(("%s: %d io_uring or AIO requests are not in the results\n"):format(arg[0], requests.count))
    end
  end)
end

--- Takes lists of system calls by operation, such as `{ read = files.READS }`. Returns the sites of the
--- calls that this machine has, for 32-bit programs too, and a table from each call's name to its operation.
---@param kind string "syscall" or "sysret"
---@param calls table<string, string[]>
---@return string[] sites
---@return table<string, string> operations keyed by the name that func() returns
function files.sites(kind, calls)
  local sites, operations = {}, {}
  for operation, names in pairs(calls) do
    for _, name in ipairs(names) do
      local site = kind .. ":" .. name
      if kernel.has_site(site) then sites[#sites + 1], operations[name] = site, operation end
    end
  end
  return sites, operations
end

--- Returns the current task's `struct file *` for a descriptor, or nil.
---@param fd integer
function files.of(fd)
  local open = task().files.fdt
  if math.ult(fd, open.max_fds) then return open.fd[fd] end
end

--- Tells whether a file is of a kind, such as "S_IFREG".
---@param file any
---@param kind string
---@return boolean
function files.is(file, kind)
  return file ~= nil and file.f_inode.i_mode & linux.filetype.S_IFMT == linux.filetype[kind]
end

--- Returns the type of a file's file system, such as "ext4".
---@param file any
---@return string?
function files.system(file) return str(file.f_inode.i_sb.s_type.name, 16) end

--- Tells whether an inode belongs to overlayfs. The kernel repeats each operation on such a file in the file system
--- beneath it.
---@param inode any
---@return boolean
function files.is_overlay(inode) return inode.i_sb.s_magic == OVERLAYFS_SUPER_MAGIC end

--- Tells whether the open that is making a `struct file` has created its file. O_CREAT alone does not say that.
---@param file any
---@return boolean
function files.is_new(file) return file.f_mode & FMODE_CREATED ~= 0 end

--- Returns the text of a `struct qstr`, such as a dentry's `d_name`.
---@param name any
---@return string?
function files.name(name) return buf(name.name, name.len, 255) end

--- Returns the full path of a name that the current task gave together with a directory's descriptor or AT_FDCWD.
--- With an empty name or none, that is the path of the descriptor. If that is not open, it is the name itself.
---@param directory integer
---@param name string?
---@param max integer the most bytes of the directory's path
---@return string?
function files.full_path(directory, name, max)
  local is_here, rest = directory == linux.at.AT_FDCWD, name or ""
  if rest:startswith("/") or is_here and rest == "" then return name end
  local start = is_here and task().fs.pwd or try(files.of(directory).f_path)
  local prefix = start and path(start, max)
  if not prefix then return name end
  return prefix .. ((prefix == "/" or rest == "") and "" or "/") .. rest
end

--- Declares --fs, and calls `fn(operation, file, ret, ns, comm)` in the kernel for each read, write, open, sync and
--- page fault of a regular file. See `fileio.on_operation`.
---@param fn fileio.Handler
function files.on_operation(fn)
  local wanted = option("fs", nil, "show only the files on this type of file system, such as ext4")
  require("fileio").on_operation({ "read", "write", "open", "sync" }, function(operation, file, ...)
    if not wanted or files.system(file) == wanted then fn(operation, file, ...) end
  end, true)
end

return files
