--- Requests to block devices, for probes.
local disks = {}

local OPERATION_MASK = 0xff
local OPERATIONS = {}
for _, name in ipairs { "read", "write", "flush", "discard", "secure_erase", "write_zeroes" } do
  OPERATIONS[kernel.enum("REQ_OP_" .. name:upper())] = name
end

---@class disks.Request
---@field pid integer   who asked for it: a kernel thread, for writeback
---@field comm string
---@field disk string
---@field op string     "read", "write", "flush", "discard"...
---@field sector integer
---@field bytes integer
---@field saved any     what `enter` returned

--- Calls `fn(request, ns)` in the kernel as each request completes, with the time that the device
--- took. A request is in scope if the task that asked for it is; `enter` runs in that task.
---@param fn fun(request: disks.Request, ns: integer)
---@param enter? fun(): any
function disks.on_request(fn, enter)
  local owners, issued = map { name = "owners" }, map { name = "requests" }
  local everywhere = { scope = "system" }

  -- Another task may issue a request, and an interrupt completes it. Its first bio leads to its owner.
  probe({ "rawtracepoint:block_getrq", "rawtracepoint:block_bio_frontmerge" }, function(args)
    owners[args.bio] = traced(task()) and { pid = pid(), comm = comm(), saved = enter and enter() } or nil
  end, everywhere)

  probe("rawtracepoint:block_rq_issue", function(args)
    local rq = args.rq
    local owner = owners[rq.bio]
    if not owner then return end
    owners[rq.bio] = nil
    issued[rq] = { start = now(), request = {
      pid = owner.pid, comm = owner.comm, saved = owner.saved, disk = rq.q.disk.disk_name,
      op = OPERATIONS[rq.cmd_flags & OPERATION_MASK] or "other", sector = rq.__sector, bytes = rq.__data_len,
    } }
  end, everywhere)

  probe("rawtracepoint:block_rq_complete", function(args)
    local entry = issued[args.rq]
    if not entry then return end
    issued[args.rq] = nil
    fn(entry.request, now() - entry.start)
  end, everywhere)
end

return disks
