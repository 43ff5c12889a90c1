--- Show the memory that was allocated and not freed, by the stack that allocated it.
---
---   gtr run memleak -- ./server
---   gtr run memleak -p 181 --interval 30 --min 5000
---
--- @area Memory
local report, tool = require("report"), require("tool")

local libc, min_ns = tool.library("libc"), tool.min_ns(0)
local top = option("top", 10, "show only this many stacks; 0 shows all")
local capacity = option("capacity", 0, "track at most this many blocks; 0 uses the default capacity of a map")
local blocks = map { capacity = capacity ~= 0 and capacity or nil }

local function allocated(address, size, stack)
  if address ~= 0 then blocks[{ pid(), address }] = { bytes = size, time = now(), stack = stack } end
end

-- Each function here computes the size from an allocator's arguments. If one allocator calls another,
-- the outer call returns last and overwrites the entry of the inner one.
for name, size in pairs {
  malloc = function(a) return a[1] end,
  calloc = function(a) return a[1] * a[2] end,
  realloc = function(a) return a[2] end,
  memalign = function(a) return a[2] end,
  aligned_alloc = function(a) return a[2] end,
  posix_memalign = function(a) return a[3] end,
} do
  span(libc .. name, function(args, ret, _, stack)
    if name == "posix_memalign" then ret = cast("int", ret) == 0 and cast("long *", args[1])[0] or 0 end
    allocated(cast("long", ret), size(args), stack)
  end, { enter = function() return ustack(32) end, optional = name ~= "malloc" })
end

probe({ libc .. "free", libc .. "realloc" }, function(args) blocks[{ pid(), cast("long", args[1]) }] = nil end)

report.each_interval(0, function()
  local by_stack, leaks = {}, {}
  for _, block in pairs(blocks) do
    if now() - block.time >= min_ns then
      local leak = by_stack[block.stack] or { stack = block.stack, bytes = 0, blocks = 0 }
      if leak.blocks == 0 then by_stack[block.stack], leaks[#leaks + 1] = leak, leak end
      leak.bytes, leak.blocks = leak.bytes + block.bytes, leak.blocks + 1
    end
  end
  table.sort(leaks, function(a, b) return a.bytes > b.bytes end)
  if #leaks == 0 and not output.is_json() then print("nothing is outstanding") end
  for rank, leak in ipairs(leaks) do
    if top > 0 and rank > top then break end
    if output.is_json() then
      output.record("leak", leak)
    else
      printf("%d bytes in %d blocks from\n", leak.bytes, leak.blocks)
      report.stack(leak.stack)
    end
  end
end)
