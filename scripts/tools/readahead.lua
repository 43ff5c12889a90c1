--- Show how much of each file the kernel reads ahead, how much of that is used, and how soon.
---
--- The figures are in pages, and include the pages that the read which started the readahead had asked for. Many
--- unused pages mean that the device's read_ahead_kb is too large for the program, or that it should use fadvise.
---
---   gtr run readahead -d 10
---   gtr run readahead --ms -- grep -r x /usr/include
---
--- @area Files
local pagecache, report, tool = require("pagecache"), require("report"), require("tool")

local unit = tool.time_unit()
local top = tool.top(20, "rows")
local read, used, ages = sum(), sum(), hist{ name = unit.name .. " until use" }

local function name_of(file) return file and path(file, 256) or "?" end

pagecache.follow{
  readahead = function(file, count) read[name_of(file)]:add(count) end,
  first_use = function(file, count, ns)
    used[name_of(file)]:add(count)
    for _ = 1, count do ages:add(ns // unit.ns) end
  end,
}

local show = report.records("readahead", {
  { "READ", 10, "read" }, { "USED", 10, "used" }, { "UNUSED", 10, "unused" }, { "PATH", 0, "path" },
})

on_exit(function()
  local files, uses = {}, drain(used)
  report.drain(read, function(counts, container)
    for name, count in pairs(counts) do
      -- Pages can be used under another name of the file than the one they were read under.
      local in_use = math.min(uses[name] or 0, count)
      files[#files + 1] = { container = container, path = name, read = count, used = in_use, unused = count - in_use }
    end
  end)
  table.sort(files, function(a, b)
    if a.unused ~= b.unused then return a.unused > b.unused end
    return a.read > b.read
  end)
  for i = 1, top > 0 and not output.is_json() and math.min(top, #files) or #files do show(files[i]) end
end)
