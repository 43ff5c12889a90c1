--- Show each file name lookup that misses the directory entry cache.
---
---   gtr run dcsnoop -- find /usr -name x
---   gtr run dcsnoop --lookups
---
--- @area Files
local files, report, tool = require("files"), require("report"), require("tool")

local has_name = tool.name_filter()
local lookups = report.events("lookup", { report.PID, report.COMM, { "KIND", -6, "kind" }, { "NAME", 0, "name" } })

local function watch(where, kind)
  probe(tool.first_site(where), function(args)
    if has_name() then lookups:emit{ comm = comm(), kind = kind, name = files.name(args.name) } end
  end)
end

-- After a cache miss the kernel allocates a new dentry, and then asks the file system for the name.
watch("kernel:d_alloc_parallel", "miss")
if option("lookups", false, "show every lookup too") then watch("kernel:__d_lookup_rcu", "lookup") end
