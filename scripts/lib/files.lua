--- Finds open files in probes, and traces the operations on them.
local linux = require("linux")

local files = {}

--- The system calls that read or write data, and whose first argument is the file's descriptor.
files.READS = { "read", "readv", "pread64", "preadv", "preadv2" }
files.WRITES = { "write", "writev", "pwrite64", "pwritev", "pwritev2" }

--- The system calls that move data between two descriptors,
--- with the argument positions of the source and the destination.
local TRANSFERS = { sendfile = { 2, 1 }, splice = { 1, 3 }, copy_file_range = { 1, 3 } }

--- Calls `fn(operation, fd, ret, ns)` in the kernel twice for each call that moves data between two
--- descriptors: once as a "read" of the source, and once as a "write" of the destination.
---@param fn fun(operation: string, fd: integer, ret: integer, ns: integer)
---@param timed? boolean whether to measure `ns`, which needs an extra probe at the call's entry
function files.on_transfer(fn, timed)
  for name, positions in pairs(TRANSFERS) do
    local from, to = positions[1], positions[2]
    local function both(args, ret, ns)
      fn("read", args[from], ret, ns)
      fn("write", args[to], ret, ns)
    end
    if timed then span("syscall:" .. name, both) else probe("sysret:" .. name, both) end
  end
end

--- Counts io_uring and AIO requests, which bypass the system calls that a tool traces, and reports their
--- number at the end of the run.
function files.report_asynchronous()
  local requests = shared { count = 0 }
  -- Linux 6.3 renamed the tracepoint.
  probe({ "rawtracepoint:io_uring_submit_req", "rawtracepoint:io_uring_submit_sqe" }, function()
    requests.count = requests.count + 1
  end, { optional = true })
  probe("sysret:io_submit", function(_, ret) requests.count = requests.count + math.max(ret, 0) end)
  on_exit(function()
    if requests.count > 0 then
      io.stderr:write(("%s: %d io_uring or AIO requests are not in the results\n"):format(arg[0], requests.count))
    end
  end)
end

--- Takes lists of system calls by operation, such as `{ read = files.READS }`. Returns the sites of the
--- calls that this architecture has, and a table from each call's name to its operation.
---@param kind string "syscall" or "sysret"
---@param calls table<string, string[]>
---@return string[] sites
---@return table<string, string> operations keyed by the name that func() returns
function files.sites(kind, calls)
  local sites, operations = {}, {}
  for operation, names in pairs(calls) do
    for _, name in ipairs(names) do
      if linux.syscall[name] then sites[#sites + 1], operations[name] = kind .. ":" .. name, operation end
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

--- Returns the text of a `struct qstr`, such as a dentry's `d_name`.
---@param name any
---@return string?
function files.name(name) return buf(name.name, name.len, 255) end

--- Declares --fs, and calls `fn(operation, file, ret, ns)` in the kernel for each read,
--- write, open and sync of a regular file.
---@param fn fun(operation: string, file: any, ret: integer, ns: integer)
function files.on_operation(fn)
  local wanted = option("fs", nil, "show only the files on this type of file system, such as ext4")
  local sites, operations = files.sites("syscall", {
    read = files.READS, write = files.WRITES,
    open = { "open", "openat", "openat2", "creat" }, sync = { "fsync", "fdatasync" },
  })
  local function note(operation, fd, ret, ns)
    local file = files.of(fd)
    if files.is(file, "S_IFREG") and (not wanted or files.system(file) == wanted) then fn(operation, file, ret, ns) end
  end
  span(sites, function(args, ret, ns)
    local operation = operations[func()]
    note(operation, operation == "open" and ret or args[1], ret, ns)
  end)
  files.on_transfer(note, true)
  files.report_asynchronous()
end

return files
