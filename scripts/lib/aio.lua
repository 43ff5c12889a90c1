--- Traces the requests of Linux's native asynchronous I/O. The kernel has no tracepoints for them, so this follows
--- each one from io_submit to the call that collects its result.
local pending = require("pending")

local aio = {}

--- The values of an iocb's aio_lio_opcode.
aio.op = { PREAD = 0, PWRITE = 1, FSYNC = 2, FDSYNC = 3, PREADV = 7, PWRITEV = 8 }

local COLLECTIONS = { "sysret:io_getevents", "sysret:io_pgetevents*" }

--- A program may reuse an iocb while its request is in progress, and then tells the requests apart by their data.
local function key(address, data) return { task().tgid, cast("long", address), data } end

--- Calls `fn(ret, ns, saved)` in the kernel when a process collects the result of a request.
---@param fn fun(ret: integer, ns: integer, saved: any)
---@param enter fun(iocb: any): any runs at the submission, and returns `saved`, or false to skip the request
function aio.on_request(fn, enter)
  if not kernel.has_field("struct iocb", "aio_data") then return end
  local start, finish = pending.requests("AIO")

  -- Another thread can collect a result before io_submit returns, so the requests are noted at its entry.
  probe("syscall:io_submit", function(args)
    for i = 0, args.nr - 1 do
      local iocb = cast("struct iocb *", args.iocbpp[i])
      local saved = enter(iocb)
      if saved then start(key(iocb, iocb.aio_data), { time = now(), saved = saved }) end
    end
  end)

  probe("sysret:io_submit", function(args, accepted)
    for i = math.max(accepted, 0), args.nr - 1 do
      local iocb = cast("struct iocb *", args.iocbpp[i])
      finish(key(iocb, iocb.aio_data))
    end
  end)

  probe(COLLECTIONS, function(args, collected)
    for i = 0, collected - 1 do
      local result = args.events[i]
      local request = finish(key(result.obj, result.data))
      if request then fn(result.res, now() - request.time, request.saved) end
    end
  end)
end

return aio
