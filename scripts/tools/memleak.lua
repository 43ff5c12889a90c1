--- Show the memory that was allocated and not freed, by the stack that allocated it.
---
--- It traces the allocators of libc, jemalloc and mimalloc, one that is linked into the traced
--- program, and the program's own calls of mmap. --library names another allocator, and traces only that.
---
---   gtr run memleak -- ./server
---   gtr run memleak -p 181 --interval 30 --min 5000
---
--- @area Memory
local linux, mappings, report, tool = require("linux"), require("mappings"), require("report"), require("tool")

local library, top = tool.library("libc"), tool.top(10, "stacks")
local min_ns = tool.min_ns(0, "show only the blocks that are at least this many milliseconds old")
local capacity = option("capacity", 0, "track at most this many blocks; 0 uses the default capacity of a map")
capacity = tool.whole("capacity", capacity, 0)

local REPLACEMENTS = { "libjemalloc", "libmimalloc" }

-- Each of these prefixes becomes a site when a function's name is added. jemalloc's functions have a prefix
-- of their own when it is built into a program.
local prefixes = {}

local function add_if_allocator(file)
  for _, prefix in ipairs { file, file .. "je_", file .. "_rjem_" } do
    if kernel.has_site(prefix .. "malloc") then return table.insert(prefixes, prefix) end
  end
end

add_if_allocator(library)
if library == "uprobe:libc:" then
  for _, name in ipairs(REPLACEMENTS) do add_if_allocator("uprobe:" .. name .. ":") end
  -- The command may be a script, in which there is nothing to probe.
  if target_program() then pcall(add_if_allocator, "uprobe:" .. target_program() .. ":") end
end
if #prefixes == 0 then tool.lacking(library, "malloc") end

local function sites(names)
  local all = {}
  for name in names:gmatch("%S+") do
    for _, prefix in ipairs(prefixes) do table.insert(all, prefix .. name) end
  end
  return all
end

local blocks = map { capacity = capacity ~= 0 and capacity or nil }
local allocations, by_container = count(), output.by_container()
-- The threads that are inside an allocator. What they map is the allocator's store, and not yet the program's.
local allocating = map()

local function block_at(address) return { pid(), cast("long", address) } end

local function begin()
  allocating[task()] = true
  return ustack(32)
end

-- If one allocator calls another, the outer call returns last and overwrites the block of the inner one.
local function finish(address, size, stack)
  allocating[task()] = nil
  if address == 0 then return end
  blocks[block_at(address)] = {
    bytes = size, time = now(), stack = stack, container = by_container and container() or nil,
  }
  allocations:add()
end

local function allocators(names, size)
  span(sites(names), function(args, ret, _, stack) finish(cast("long", ret), size(args), stack) end,
    { enter = begin, optional = true })
end

-- _Zn and _Zd start the names of C++'s new and delete. Those of the C++ library call malloc and free, but
-- the replacements have their own.
allocators("malloc valloc pvalloc mallocx _Znw* _Zna*", function(args) return cast("long", args[1]) end)
allocators("calloc", function(args) return args[1] * args[2] end)
allocators("memalign aligned_alloc", function(args) return args[2] end)

span(sites("posix_memalign"), function(args, ret, _, stack)
  finish(cast("int", ret) == 0 and cast("long *", args[1])[0] or 0, args[3], stack)
end, { enter = begin, optional = true })

local function resizers(names, size)
  span(sites(names), function(args, ret, _, saved)
    finish(cast("long", ret), size(args), saved.stack)
    local failed = cast("long", ret) == 0 and size(args) ~= 0
    if failed and saved.old then blocks[block_at(args[1])] = saved.old end
  end, {
    -- The old block is forgotten at the entry, because another thread may get its address before the return.
    enter = function(args)
      local old = blocks[block_at(args[1])]
      blocks[block_at(args[1])] = nil
      return { stack = begin(), old = old }
    end,
    optional = true,
  })
end

resizers("realloc rallocx", function(args) return args[2] end)
-- In the other libraries this function calls realloc.
resizers("mi_reallocarray", function(args) return args[2] * args[3] end)

probe(sites("free free_sized free_aligned_sized dallocx sdallocx _Zdl* _Zda*"), function(args)
  blocks[block_at(args[1])] = nil
end, { optional = true })

-- Mappings can be freed in part, which takes a search. So host code keeps them, in a list for each process.
local MAP_FAILED, MREMAP_DONTUNMAP = -1, 4
local changes, ranges_of = event("mapping"), {}
local outside_allocators = { enter = function() return not allocating[task()] end, optional = true }

local function changed(ns, old, old_bytes, new, new_bytes)
  changes:emit{
    entered = now() - ns, old = cast("long", old), old_bytes = cast("long", old_bytes),
    new = cast("long", new), new_bytes = cast("long", new_bytes), stack = new_bytes ~= 0 and ustack(32) or nil,
  }
end

span(sites("mmap"), function(args, ret, ns)
  -- Addresses that are only reserved are not memory. glibc reserves its arenas in this way, even inside free.
  local only_reserved = cast("int", args[3]) == linux.prot.PROT_NONE and args[4] & linux.map.MAP_NORESERVE ~= 0
  if cast("long", ret) ~= MAP_FAILED then changed(ns, ret, args[2], ret, only_reserved and 0 or args[2]) end
end, outside_allocators)

span(sites("mremap"), function(args, ret, ns)
  local old_bytes = args[4] & MREMAP_DONTUNMAP == 0 and args[2] or 0
  if cast("long", ret) ~= MAP_FAILED then changed(ns, args[1], old_bytes, ret, args[3]) end
end, outside_allocators)

span(sites("munmap"), function(args, ret, ns)
  if cast("int", ret) == 0 then changed(ns, args[1], args[2], 0, 0) end
end, outside_allocators)

changes:on(function(e)
  local ranges = ranges_of[e.pid] or {}
  -- What another thread has mapped at the old addresses since the call began must stay.
  mappings.remove(ranges, e.old, e.old_bytes, e.entered)
  if e.new_bytes ~= 0 then mappings.add(ranges, e.new, e.new_bytes, e.time, e.stack) end
  ranges.container = e.container
  ranges_of[e.pid] = ranges[1] and ranges
end)

-- An exec frees all that the process had. This has the time of each process's last one.
local execs = map()
probe("rawtracepoint:sched_process_exec", function() execs[pid()] = now() end)

-- These allocators also map memory for themselves when they start, when they free, and in threads of their own.
local function is_allocators_own(stack)
  for _, frame in ipairs(stack:frames()) do
    if frame.name:startswith("je_") or frame.name:startswith("_rjem_") then return true end
    for _, name in ipairs(REPLACEMENTS) do
      if frame.module and frame.module:startswith(name) then return true end
    end
  end
  return false
end

local function find_leaks()
  local groups, leaks, latest = {}, {}, now() - min_ns
  local function add(stack, bytes, is_mapping, container)
    local by_stack = groups[container or false] or {}
    groups[container or false] = by_stack
    local leak = by_stack[stack]
    if not leak then
      leak = { container = container, stack = stack, bytes = 0, blocks = 0 }
      by_stack[stack] = leak
      if not (is_mapping and is_allocators_own(stack)) then table.insert(leaks, leak) end
    end
    leak.bytes, leak.blocks = leak.bytes + bytes, leak.blocks + 1
  end
  local exec_times = {}
  for process, time in pairs(execs) do exec_times[process] = time end
  local function counts(process, time) return time <= latest and time >= (exec_times[process] or 0) end
  for key, block in pairs(blocks) do
    if counts(key[1], block.time) then add(block.stack, block.bytes, false, block.container) end
  end
  for process, ranges in pairs(ranges_of) do
    for _, range in ipairs(ranges) do
      if counts(process, range.time) then add(range.stack, range.to - range.from, true, ranges.container) end
    end
  end
  table.sort(leaks, function(a, b) return a.bytes > b.bytes end)
  return leaks
end

report.each_interval(0, function()
  local leaks, seen = find_leaks(), value(allocations)
  -- If no allocator was seen at work, the program may have one that is not probed.
  if #leaks == 0 and seen > 0 and not output.is_json() then
    print(min_ns > 0 and "nothing has been outstanding for that long" or "nothing is outstanding")
  end
  for rank, leak in ipairs(leaks) do
    if top > 0 and rank > top then break end
    if output.is_json() then
      output.record("leak", leak)
    else
      if leak.container then printf("%s: ", leak.container) end
      printf("%d bytes in %d blocks from\n", leak.bytes, leak.blocks)
      report.stack(leak.stack)
    end
  end
end)
