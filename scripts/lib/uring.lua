--- Traces io_uring requests. They do the work of system calls without making them.
local files, pending = require("files"), require("pending")

local uring = {}

--- The opcodes of requests on files, by their names in enum io_uring_op.
uring.op = {
  READV = 1, WRITEV = 2, FSYNC = 3, READ_FIXED = 4, WRITE_FIXED = 5, SYNC_FILE_RANGE = 8, OPENAT = 18, STATX = 21,
  READ = 22, WRITE = 23, OPENAT2 = 28, SPLICE = 30, READV_FIXED = 60, WRITEV_FIXED = 61,
}

local PF_IO_WORKER = 0x10
local SLOT_FLAGS = 7 -- the low bits of a pointer in the table of registered files
local ANY_SLOT = 0xffffffff

--- Returns the file that a request names, or nil.
---@param req any a struct io_kiocb *
---@param fd integer a descriptor, or a slot in the ring's table of registered files
---@param is_slot boolean
function uring.file(req, fd, is_slot)
  if not is_slot then return files.of(fd) end
  local slots, entry = req.ctx.file_table
  if kernel.has_field("struct io_file_table", "data") then
    entry = math.ult(fd, slots.data.nr) and slots.data.nodes[fd] or nil
  else
    entry = math.ult(fd, req.ctx.nr_user_files) and slots.files[fd] or nil
  end
  return entry and cast("struct file *", entry.file_ptr & ~SLOT_FLAGS)
end

--- Returns the file that a completed open request has opened, or nil.
---@param req any a struct io_kiocb *
function uring.opened_file(req)
  local ret, slot = req.cqe.res, cast("struct io_open *", req).file_slot
  if ret < 0 then return nil end
  -- The request numbers slots from 1, and 0 asks for a descriptor.
  return uring.file(req, (slot == 0 or slot == ANY_SLOT) and ret or slot - 1, slot ~= 0)
end

--- Returns the path of an open or statx request. The kernel frees it before the request completes.
---@param command any a struct io_open * or a struct io_statx *
---@param max integer
---@return string?
function uring.path(command, max)
  local name = command.filename
  if kernel.has_field("struct io_open", "filename.__incomplete_filename") then
    local wrapped = cast("struct filename *", name.__incomplete_filename)
    return wrapped and str(wrapped.name, max)
  end
  return name and str(name.name, max)
end

--- Calls `fn(req, ret, ns, comm, saved)` in the kernel when a request with one of the opcodes completes. That is
--- in some thread of the process that submitted it. `comm` is the name of the submitter.
---@param opcodes table<integer, any> the opcodes, as its keys
---@param fn fun(req: any, ret: integer, ns: integer, comm: string, saved: any)
---@param enter fun(req: any): any runs at the submission, and returns `saved`, or false to skip the request
function uring.on_request(opcodes, fn, enter)
  local submission = files.uring_submission()
  if not submission then return end
  local start, finish = pending.requests("io_uring")

  probe(submission, function(args)
    local req = args.req
    if not opcodes[req.opcode] then return end
    -- With SQPOLL, a thread that the kernel has named submits for the process.
    local submitter = task().flags & PF_IO_WORKER ~= 0 and comm(task().group_leader) or comm()
    local saved = enter(req)
    start(req, saved ~= false and { time = now(), comm = submitter, saved = saved } or nil)
  end)

  probe("rawtracepoint:io_uring_complete", function(args)
    local req = cast("struct io_kiocb *", args.req)
    local request = req and opcodes[req.opcode] and finish(req)
    if request then fn(req, req.cqe.res, now() - request.time, request.comm, request.saved) end
  end, { scope = "target" })
end

return uring
