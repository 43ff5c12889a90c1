--- Traces the operations on files by every way that a process has: system calls, io_uring, AIO and page faults.
local aio, files, pages, uring = require("aio"), require("files"), require("pages"), require("uring")

local fileio = {}

---@alias fileio.Handler fun(operation: string, file: any, ret: integer, ns: integer, comm: string)

--- Tells at its submission whether to follow a request. `flags` are the RWF_ flags of a write. `file` is nil if it is
--- not known yet, as when an earlier request of the same chain is to open it.
---@alias fileio.Filter fun(operation: string, file: any, flags: integer): boolean

local WAYS = {
  read = {
    calls = files.READS, aio = { "PREAD", "PREADV" }, uring = { "READ", "READV", "READ_FIXED", "READV_FIXED" },
  },
  write = {
    calls = files.WRITES, aio = { "PWRITE", "PWRITEV" }, uring = { "WRITE", "WRITEV", "WRITE_FIXED", "WRITEV_FIXED" },
  },
  splice = { calls = {}, aio = {}, uring = { "SPLICE" } },
  open = {
    calls = { "open", "openat", "openat2", "creat", "open_by_handle_at" }, aio = {}, uring = { "OPENAT", "OPENAT2" },
  },
  sync = {
    calls = { "fsync", "fdatasync", "sync_file_range" }, aio = { "FSYNC", "FDSYNC" },
    uring = { "FSYNC", "SYNC_FILE_RANGE" },
  },
}

local REQ_F_FIXED_FILE, SPLICE_F_FD_IN_FIXED, MS_SYNC = 1, 1 << 31, 4

--- Returns a table from the opcodes of one interface to their operations.
local function opcodes(operations, interface, numbers)
  local found = {}
  for _, operation in ipairs(operations) do
    for _, name in ipairs(WAYS[operation][interface]) do found[numbers[name]] = operation end
  end
  return found
end

--- Calls `fn` in the kernel when an io_uring request for one of the operations completes. `file` may be nil.
---@param operations string[] of "read", "write", "splice", "open" and "sync"
---@param fn fileio.Handler a splice comes as a "read" and a "write"
---@param accept fileio.Filter
function fileio.on_uring(operations, fn, accept)
  local operation_of = opcodes(operations, "uring", uring.op)
  uring.on_request(operation_of, function(req, ret, ns, command)
    local operation, file = operation_of[req.opcode], req.file
    -- The first test of each branch is constant, and drops the code for what was not asked for.
    if operation_of[uring.op.OPENAT] and operation == "open" then
      file = uring.opened_file(req)
    elseif operation_of[uring.op.SPLICE] and operation == "splice" then
      local splice = cast("struct io_splice *", req)
      fn("read", uring.file(req, splice.splice_fd_in, splice.flags & SPLICE_F_FD_IN_FIXED ~= 0), ret, ns, command)
      operation = "write"
    end
    fn(operation, file, ret, ns, command)
  end, function(req)
    local operation = operation_of[req.opcode]
    if operation == "open" or operation == "splice" then return accept(operation, nil, 0) end
    local flags = operation == "write" and cast("struct io_rw *", req).flags or 0
    return accept(operation, uring.file(req, req.cqe.fd, req.flags & REQ_F_FIXED_FILE ~= 0), flags)
  end)
end

--- Calls `fn` in the kernel when a process collects the result of an AIO request. It is like `on_uring`.
---@param operations string[]
---@param fn fileio.Handler
---@param accept fileio.Filter
function fileio.on_aio(operations, fn, accept)
  local operation_of = opcodes(operations, "aio", aio.op)
  aio.on_request(function(ret, ns, request)
    -- If the descriptor has been closed since, the file may be gone.
    if files.of(request.fd) == request.file then fn(request.operation, request.file, ret, ns, request.comm) end
  end, function(iocb)
    local operation, file = operation_of[iocb.aio_lio_opcode], files.of(iocb.aio_fildes)
    if not (operation and file and accept(operation, file, iocb.aio_rw_flags)) then return false end
    return { operation = operation, file = file, fd = iocb.aio_fildes, comm = comm() }
  end)
end

--- Returns the file that is mapped at an address of the current process, or nil.
---@param address integer
function fileio.mapped_at(address)
  local area = vma(address)
  return area and area.vm_file
end

--- Calls `fn` in the kernel after each of the operations on a regular file. Page faults come with the reads and
--- writes, as "mmap-read" and "mmap-write", and their `ret` is the number of bytes that they gave access to.
---@param operations string[] "read" and "write", and with `timed` any of "open" and "sync"
---@param fn fileio.Handler
---@param timed? boolean whether to measure `ns`, which needs probes at both ends of each operation
function fileio.on_operation(operations, fn, timed)
  local function may_be_regular(_, file) return not file or files.is(file, "S_IFREG") end
  local function note(operation, file, ret, ns, command)
    if files.is(file, "S_IFREG") then fn(operation, file, ret, ns or 0, command or comm()) end
  end

  local calls = {}
  for _, operation in ipairs(operations) do calls[operation] = WAYS[operation].calls end
  local sites, operation_of = files.sites(timed and "syscall" or "sysret", calls)
  local attach = timed and span or probe
  attach(sites, function(args, ...)
    local operation, ret, ns = operation_of[func()], ...
    note(operation, files.of(operation == "open" and ret or args[1]), ret, ns)
  end)
  files.on_transfer(function(operation, fd, ret, ns) note(operation, files.of(fd), ret, ns) end, timed)
  if calls.sync then
    span("syscall:msync", function(args, ret, ns)
      if args.flags & MS_SYNC ~= 0 then note("sync", fileio.mapped_at(args.start), ret, ns) end
    end)
  end

  fileio.on_uring({ "splice", table.unpack(operations) }, note, may_be_regular)
  fileio.on_aio(operations, note, may_be_regular)
  pages.on_fault(function(operation, file, _, count, ns) fn(operation, file, count * pages.SIZE, ns, comm()) end)
end

return fileio
