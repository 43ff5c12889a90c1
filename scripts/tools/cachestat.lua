--- Count the page cache's hits and misses in each second.
---
--- The figures are estimates. Hits are computed as the accesses to cached folios (groups of pages),
--- minus the folios that were newly added or written to.
---
---   gtr run cachestat
---
--- @area Files
local report, tool = require("report"), require("tool")

local folios = count()
local show = report.records("cache", {
  { "TIME", -8, "time" }, { "HITS", 10, "hits" }, { "MISSES", 10, "misses" }, { "DIRTIED", 10, "dirtied" },
  { "HIT%", 7, "ratio", function(ratio) return ("%.1f"):format(100 * ratio) end },
})

for kind, where in pairs {
  used = "kernel:folio_mark_accessed",
  added = "rawtracepoint:mm_filemap_add_to_page_cache",
  dirtied = "rawtracepoint:writeback_dirty_folio",
} do
  probe(tool.first_site(where), function() folios[kind]:add() end, { scope = "target" })
end

report.each_interval(1, function()
  local counts = drain(folios)
  local dirtied = counts.dirtied or 0
  local misses = math.max((counts.added or 0) - dirtied, 0)
  local hits = math.max((counts.used or 0) - dirtied - misses, 0)
  local ratio = hits + misses > 0 and hits / (hits + misses) or nil
  show{ time = os.date("%H:%M:%S"), hits = hits, misses = misses, dirtied = dirtied, ratio = ratio }
end)
