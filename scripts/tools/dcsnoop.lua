--- Show each file name lookup that misses the directory entry cache.
---
---   gtr run dcsnoop -- find /usr -name x
---   gtr run dcsnoop --lookups
---
--- @area Files
local files, report, tool = require("files"), require("report"), require("tool")

local has_name = tool.name_filter()
local lookups = report.events("lookup", { report.PID, report.COMM, { "KIND", -6, "kind" }, { "NAME", 0, "name" } })
local allocating = map()

local function show(kind, name)
  if has_name() and not allocating[task()] then lookups:emit{ comm = comm(), kind = kind, name = files.name(name) } end
end

-- After a cache miss the kernel allocates a new dentry, and then asks the file system for the name. This function
-- may call the others that are probed below, and those calls are part of the same miss.
span(tool.first_site("kernel:d_alloc_parallel"), function() allocating[task()] = nil end, {
  enter = function(args)
    allocating[task()] = nil
    show("miss", args.name)
    allocating[task()] = true
  end,
})

-- mkdir, unlink, rename and the like hold the directory's lock, and so allocate directly. O_TMPFILE allocates a
-- dentry named "/" without any lookup.
probe("kernel:d_alloc", function(args)
  if files.name(args.name) ~= "/" then show("miss", args.name) end
end)

if option("lookups", false, "show every lookup too") then
  probe({ "kernel:__d_lookup_rcu", "kernel:__d_lookup" }, function(args) show("lookup", args.name) end)
end
