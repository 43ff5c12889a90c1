--- Counts memory in pages, and traces the page faults on mapped files. The kernel keeps pages in folios, which hold
--- from one page to hundreds.
local files = require("files")

local pages = {}

--- The size of a page in bytes.
pages.SIZE = kernel.page_size()

local IS_LARGE = 1 << kernel.constants("enum pageflags").PG_head
local VM_EXEC, VM_SHARED, VM_RAND_READ = 0x4, 0x8, 0x10000
local S_PRIVATE = 0x200 -- marks the hidden files behind shared anonymous memory
local FAULT_AROUND = math.max(65536 // pages.SIZE, 1) -- the kernel's default
local MMAP_LOTSAMISS = 100

--- Returns the number of pages in a folio.
---@param folio any a struct folio *, or the struct page * of its first page
---@return integer
function pages.in_folio(folio)
  local flags = cast("unsigned long *", folio)[0]
  if flags & IS_LARGE == 0 then return 1 end
  local large = cast("struct folio *", folio)
  return 1 << (kernel.has_field("struct folio", "_folio_order") and large._folio_order or large._flags_1 & 0xff)
end

--- Returns the cached folio that holds a page of a file, or nil. The cache is an XArray, in which the two low bits
--- of an entry are 0 for a folio. They are 2 for a node, or for a small number that refers to a sibling slot.
local function cached_folio(file, index)
  local entry = cast("long", file.f_mapping.i_pages.xa_head)
  while entry & 3 == 2 and math.ult(4096, entry) do
    local node = cast("struct xa_node *", entry - 2)
    entry = cast("long", node.slots[index >> node.shift & #node.slots - 1])
    if entry & 3 == 2 and math.ult(entry >> 2, #node.slots) then entry = cast("long", node.slots[entry >> 2]) end
  end
  local folio = entry & 3 == 0 and cast("struct folio *", entry) or nil
  if folio and math.ult(index - folio.index, pages.in_folio(folio)) then return folio end
end

--- Returns the first page, and the number of pages, that a process can use without further I/O after a fault. The
--- kernel maps the cached pages around a read, and treats a folio as a whole.
local function reach(area, page, index, writes)
  local file, flags = area.vm_file, area.vm_flags
  -- Code is entered here and there, and a write to a private mapping copies one page.
  if flags & VM_EXEC ~= 0 or writes and flags & VM_SHARED == 0 then return index, 1 end
  local folio = cached_folio(file, index)
  if folio then
    local size = pages.in_folio(folio)
    if writes or size >= FAULT_AROUND then return folio.index, size end
  elseif writes or flags & VM_RAND_READ ~= 0 or file.f_ra.mmap_miss > MMAP_LOTSAMISS then
    return index, 1
  end
  return index - page % FAULT_AROUND, FAULT_AROUND
end

--- Returns a probe function that tells whether a fault is the first in its range of pages. One range can take
--- several faults. It counts again if the same page faults twice, or after a second, since it may have been unmapped.
local function new_range_filter()
  local ranges = map { name = "mapped ranges", lru = true, capacity = 8192 }
  return function(range, page)
    local earlier = ranges[range]
    if earlier and earlier.page ~= page and now() - earlier.time < 1e9 then return false end
    ranges[range] = { page = page, time = now() }
    return true
  end
end

--- Calls `fn(address, writes, is_mapped)` in the kernel at the start of each page fault.
local function on_fault_start(fn)
  if kernel.has_site("rawtracepoint:page_fault_user") then
    local PRESENT, WRITE = 1, 2
    probe({ "rawtracepoint:page_fault_user", "rawtracepoint:page_fault_kernel" }, function(args)
      fn(args.address, args.error_code & WRITE ~= 0, args.error_code & PRESENT ~= 0)
    end)
  else
    local WRITE, TRIED = 0x1, 0x20
    probe("kernel:handle_mm_fault", function(args)
      if args.regs and args.flags & TRIED == 0 then fn(cast("long", args[2]), args.flags & WRITE ~= 0, false) end
    end, { optional = true })
  end
end

--- Returns a description of the fault at an address, or nil if it is not one that reads or changes a regular file.
local function describe(address, writes, is_mapped)
  local area = vma(address)
  local file = area and area.vm_file
  if not files.is(file, "S_IFREG") or file.f_inode.i_flags & S_PRIVATE ~= 0 then return nil end
  local changes_file = writes and area.vm_flags & VM_SHARED ~= 0
  if is_mapped and not changes_file then return nil end

  local page, low = address // pages.SIZE, area.vm_pgoff
  local index = low + page - area.vm_start // pages.SIZE
  local high = math.min(low + (area.vm_end - area.vm_start) // pages.SIZE, (file.f_inode.i_size - 1) // pages.SIZE + 1)
  local first, count = reach(area, page, index, writes)
  first, count = math.max(first, low), math.min(first + count, high) - math.max(first, low)
  return {
    time = now(), page = page, file = file,
    range = { process = task().tgid, area = area, first = first, count = count, writes = changes_file },
  }
end

--- Calls `fn(operation, file, first, count, ns)` in the kernel after each page fault on a mapped regular file. The
--- operation is "mmap-read" or "mmap-write". The fault gave access to `count` more pages, from page `first` on.
---@param fn fun(operation: string, file: any, first: integer, count: integer, ns: integer)
function pages.on_fault(fn)
  local is_new, faults = new_range_filter(), map { name = "faults", lru = true, capacity = 8192 }

  on_fault_start(function(...)
    local fault = describe(...)
    if fault then faults[task()] = fault end
  end)

  probe({ "software:minor-faults", "software:major-faults" }, function(args)
    local fault = faults[task()]
    if not fault then return end
    faults[task()] = nil
    -- A fault that the kernel does not resolve has no such event, and leaves its entry behind.
    if fault.page ~= cast("long", args.addr) // pages.SIZE then return end
    local range = fault.range
    local count = (range.count == 1 or is_new(range, fault.page)) and range.count or 0
    fn(range.writes and "mmap-write" or "mmap-read", fault.file, range.first, count, now() - fault.time)
  end, { optional = true })
end

return pages
