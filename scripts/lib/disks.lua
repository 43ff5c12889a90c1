--- Traces requests to block devices.
local disks = {}

local OPERATION_MASK = 0xff
local NEEDS_FLUSH = 1 << kernel.enum("__REQ_PREFLUSH") | 1 << kernel.enum("__REQ_FUA")
local OPERATIONS = {}
for _, name in ipairs { "read", "write", "flush", "discard", "secure_erase", "write_zeroes" } do
  OPERATIONS[kernel.enum("REQ_OP_" .. name:upper())] = name
end

---@class disks.Request
---@field pid integer   the process that made the request (a kernel thread for writeback), or 0 if unknown
---@field comm string
---@field disk string
---@field op string     "read", "write", "flush", "discard"...
---@field sector integer
---@field bytes integer
---@field saved any     what `enter` returned

--- Calls `fn(request, ns)` in the kernel when each request completes. `ns` is the time that the device
--- took. A request is in scope if the task that made it is in scope. `enter` runs in that task.
---@param fn fun(request: disks.Request, ns: integer)
---@param enter? fun(): any
function disks.on_request(fn, enter)
  local owners, issued = map { name = "owners" }, map { name = "requests" }
  local flushers, whole_system = map { name = "flushers" }, not scoped()
  local everywhere = { scope = "system" }

  -- A request may be issued by a task other than the one that made it, and it completes in an
  -- interrupt. So its owner is saved here, under the address of the request's first bio.
  probe({ "rawtracepoint:block_getrq", "rawtracepoint:block_bio_frontmerge" }, function(args)
    local bio = args.bio
    local owner = traced(task()) and { pid = pid(), comm = comm(), saved = enter and enter() } or nil
    owners[bio] = owner
    -- A flush has no bio, and may serve several tasks. It is attributed to the last task that asked for one.
    if bio.bi_opf & NEEDS_FLUSH ~= 0 then flushers[bio.bi_bdev.bd_disk] = owner end
  end, everywhere)

  probe("rawtracepoint:block_rq_issue", function(args)
    local rq = args.rq
    local op = OPERATIONS[rq.cmd_flags & OPERATION_MASK] or "other"
    local bio, disk = rq.bio, rq.q.disk
    if not disk then return end
    local owner = op == "flush" and flushers[disk] or bio and owners[bio]
    -- A request that is issued a second time keeps its first start time. A request that was
    -- queued before the run began has no known owner.
    if not owner and (issued[rq] or not whole_system) then return end
    if bio then owners[bio] = nil end
    issued[rq] = { start = now(), request = {
      pid = owner and owner.pid or 0, comm = owner and owner.comm or "?", saved = owner and owner.saved,
      disk = disk.disk_name, op = op, sector = bio and rq.__sector or 0, bytes = rq.__data_len,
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
