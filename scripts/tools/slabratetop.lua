--- Show the kernel's slab caches from which the most memory is allocated, each second.
---
--- Frees are not subtracted. The kernel merges caches of equal size, and then they have the first one's name.
--- Allocations by kmalloc are listed by the size that they were rounded up to.
---
---   gtr run slabratetop
---   gtr run slabratetop --interval 0 -- make
---
--- @area Memory
local report, units = require("report"), require("units")

local objects = sum()
local in_scope = { scope = "target" }

local function allocated(cache, n) objects[{ cache = str(cache.name, 32), size = cache.size }]:add(n) end

probe("rawtracepoint:kmem_cache_alloc", function(args)
  if args.ptr then allocated(args.s, 1) end
end, in_scope)

probe("rawtracepoint:kmalloc", function(args)
  -- A request for no bytes gets a special address, and no memory.
  if args.ptr and args.bytes_alloc > 0 then objects[{ cache = "kmalloc", size = args.bytes_alloc }]:add(1) end
end, in_scope)

-- Allocations in bulk have no tracepoint. They get all the objects that they ask for, or none.
span({ "kernel:kmem_cache_alloc_bulk", "kernel:kmem_cache_alloc_bulk_noprof" }, function(args, ret)
  if cast("int", ret) ~= 0 then allocated(args.s, args.size) end
end, { optional = true, scope = "target" })

report.ranking("slab", {
  { "CACHE", -32, "cache" }, { "SIZE", 8, "size" }, { "OBJECTS", 10, "objects" }, { "BYTES", 10, "bytes", units.size },
}, { by = "bytes" }, function()
  local caches = {}
  for _, row in ipairs(rows(drain(objects), { containers = true })) do
    local cache, size, n = row.key.cache, row.key.size, row.value
    table.insert(caches, { container = row.container, cache = cache, size = size, objects = n, bytes = n * size })
  end
  return caches
end)
