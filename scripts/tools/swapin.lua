--- Count the pages that are read back from swap, by process.
---
---   gtr run swapin --interval 1
---
--- @area Memory
local report, tool = require("report"), require("tool")

local pages = count()

probe(tool.first_site("kernel:swap_read_folio", "kernel:swap_readpage"), function()
  pages[{ pid = pid(), comm = comm() }]:add()
end)

report.summary(pages)
