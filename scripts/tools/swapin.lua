--- Count the pages that are read back from swap, by process.
---
---   gtr run swapin --interval 1
---
--- @area Memory
local memory, report, tool = require("pages"), require("report"), require("tool")

local pages = sum()

-- Every swap-in passes here, whether it is from a device, from zswap or of a page of zeros.
probe(tool.first_site("kernel:swap_read_folio", "kernel:swap_readpage"), function(args)
  local folio
  if func() == "swap_read_folio" then folio = args.folio else folio = args.page end
  pages[{ pid = pid(), comm = comm() }]:add(memory.in_folio(folio))
end)

report.summary(pages)
