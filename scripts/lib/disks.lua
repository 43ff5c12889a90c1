--- Traces requests to block devices.
local disks = {}

local FLAG_BITS, OPCODES = kernel.constants("enum req_flag_bits"), kernel.constants("enum req_op")

--- The bit in a bio's `bi_opf` that asks the device to flush its cache first.
disks.PREFLUSH = 1 << FLAG_BITS.__REQ_PREFLUSH

local EVERYWHERE = { scope = "system" }
local OPERATION_MASK, BLK_STS_AGAIN = 0xff, 12
local NEEDS_FLUSH = disks.PREFLUSH | 1 << FLAG_BITS.__REQ_FUA
local OPERATIONS = { [OPCODES.REQ_OP_ZONE_APPEND] = "write" }
for _, name in ipairs { "read", "write", "flush", "discard", "secure_erase", "write_zeroes" } do
  OPERATIONS[OPCODES["REQ_OP_" .. name:upper()]] = name
end

---@class disks.Request
---@field pid integer   the process that made the request (a kernel thread for writeback), or 0 if unknown
---@field comm string
---@field container? gtr.Container that process's, under --by-container
---@field disk string
---@field op string     "read", "write", "flush", "discard"...
---@field sector integer
---@field bytes integer
---@field saved any     what `enter` returned

--- Returns the name of the operation in a request's or a bio's flags.
local function operation_in(flags) return OPERATIONS[flags & OPERATION_MASK] or "other" end

local function describe(owner, disk, op, sector, bytes)
  return {
    pid = owner and owner.pid or 0, comm = owner and owner.comm or "?", saved = owner and owner.saved,
    container = owner and owner.container,
    disk = disk.disk_name, op = op, sector = sector, bytes = bytes,
  }
end

--- Most drivers take their work from a queue of requests, each made of one or more bios.
local function trace_queues(current_owner, started, finish)
  local owners, flushers, whole_system = map { name = "owners" }, map { name = "flushers" }, not scoped()

  -- A request may be issued by a task other than the one that made it, and it completes in an
  -- interrupt. So its owner is saved here, under the address of the request's first bio.
  probe({ "rawtracepoint:block_getrq", "rawtracepoint:block_bio_frontmerge" }, function(args)
    local bio = args.bio
    local owner = traced(task()) and current_owner() or nil
    owners[bio] = owner
    -- A flush has no bio, and may serve several tasks. It is attributed to the last task that asked for one.
    if bio.bi_opf & NEEDS_FLUSH ~= 0 then flushers[bio.bi_bdev.bd_disk] = owner end
  end, EVERYWHERE)

  probe("rawtracepoint:block_rq_issue", function(args)
    local rq = args.rq
    local op, bio, disk, key = operation_in(rq.cmd_flags), rq.bio, rq.q.disk, cast("long", rq)
    if not disk then return end
    local owner = op == "flush" and flushers[disk] or bio and owners[bio]
    -- A request that is issued a second time keeps its first start time. A request that was
    -- queued before the run began has no known owner.
    if not owner and (started[key] or not whole_system) then return end
    if bio then owners[bio] = nil end
    started[key] = { time = now(), request = describe(owner, disk, op, bio and rq.__sector or 0, rq.__data_len) }
  end, EVERYWHERE)

  probe("rawtracepoint:block_rq_complete", function(args)
    local rq = args.rq
    if args.nr_bytes < rq.__data_len then return end -- the driver has finished only a part
    finish(rq)
    -- NVMe multipath and others pass a bio on to another disk, and it then ends with that disk's request and has
    -- no event of its own. NVMe makes that event itself, but only for the request's first bio.
    local bio = rq.bio
    if bio and not started[cast("long", bio)] then bio = bio.bi_next end
    while bio and finish(bio) do bio = bio.bi_next end
  end, EVERYWHERE)
end

--- Device-mapper, software RAID, zram and the like have no queue, and take each bio as it comes.
local function trace_bios(current_owner, started, finish)
  probe("rawtracepoint:block_bio_queue", function(args)
    local bio = args.bio
    local disk = bio.bi_bdev.bd_disk
    if disk.queue.mq_ops then return end
    local flags, bytes = bio.bi_opf, bio.bi_iter.bi_size
    local op = bytes == 0 and flags & disks.PREFLUSH ~= 0 and "flush" or operation_in(flags)
    local request = describe(current_owner(), disk, op, bytes > 0 and bio.bi_iter.bi_sector or 0, bytes)
    started[cast("long", bio)] = { time = now(), request = request }
  end, { scope = "target" })

  probe("rawtracepoint:block_bio_complete", function(args)
    -- A device refuses a bio that must not wait, if it would have to. The submitter then sends a new one.
    if args.bio.bi_status == BLK_STS_AGAIN then started[cast("long", args.bio)] = nil else finish(args.bio) end
  end, EVERYWHERE)
end

--- Before Linux 6.3, swap and some file systems gave single pages to zram and other memory disks without a bio.
local function trace_single_pages(current_owner, fn)
  if not kernel.has_field("struct block_device_operations", "rw_page") then return end
  local pages = require("pages")
  span({ "kernel:bdev_read_page", "kernel:bdev_write_page" }, function(args, ret, ns)
    if ret ~= 0 then return end
    local op, sector = func() == "bdev_read_page" and "read" or "write", args.bdev.bd_start_sect + args.sector
    fn(describe(current_owner(), args.bdev.bd_disk, op, sector, pages.in_folio(args.page) * pages.SIZE), ns)
  end, { optional = true })
end

--- Calls `fn(request, ns)` in the kernel when each request completes. `ns` is the time that the device
--- took. A request is in scope if the task that made it is in scope. `enter` runs in that task. As in
--- /proc/diskstats, a device that is built on others has its own requests, and so has each disk beneath it.
---@param fn fun(request: disks.Request, ns: integer)
---@param enter? fun(): any
function disks.on_request(fn, enter)
  local started = map { name = "requests" }

  local by_container = output.by_container()

  local function current_owner()
    return { pid = pid(), comm = comm(), saved = enter and enter(), container = by_container and container() or nil }
  end

  local function finish(request_or_bio)
    local key = cast("long", request_or_bio)
    local entry = started[key]
    if not entry then return false end
    started[key] = nil
    charge_to(entry.request.container)
    fn(entry.request, now() - entry.time)
    return true
  end

  trace_queues(current_owner, started, finish)
  trace_bios(current_owner, started, finish)
  trace_single_pages(current_owner, fn)
end

return disks
