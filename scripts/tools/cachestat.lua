--- Count the page cache's hits and misses in each second.
---
--- The figures are in pages. A miss is a page that had to be read from storage, on demand or ahead of it. A hit is
--- a use of a cached page, other than the first use after such a read.
---
---   gtr run cachestat
---
--- @area Files
local pagecache, pages, report = require("pagecache"), require("pages"), require("report")

local totals = sum()
local show = report.records("cache", {
  { "TIME", -8, "time" }, { "HITS", 10, "hits" }, { "MISSES", 10, "misses" }, { "DIRTIED", 10, "dirtied" },
  { "HIT%", 7, "ratio", function(ratio) return ("%.1f"):format(100 * ratio) end },
})

local function miss(_, count) totals.misses:add(count) end

pagecache.follow{ readahead = miss, single_read = miss, hit = function(_, count) totals.hits:add(count) end }

probe("rawtracepoint:writeback_dirty_folio", function(args)
  totals.dirtied:add(pages.in_folio(args.folio))
end, { scope = "target" })

report.each_interval(1, function()
  report.drain(totals, function(counts, container)
    local hits, misses = counts.hits or 0, counts.misses or 0
    show{
      container = container, time = os.date("%H:%M:%S"), hits = hits, misses = misses, dirtied = counts.dirtied or 0,
      ratio = hits + misses > 0 and hits / (hits + misses) or nil,
    }
  end)
end)
