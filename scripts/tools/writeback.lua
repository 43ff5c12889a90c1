--- Show each writeback of dirty pages to disk, with its reason and duration.
---
--- Kernel threads do most of this work for all processes, so a command or -p only sets when the run ends. The reason
--- "direct" is a task that writes a file's pages itself, as fsync does.
---
---   gtr run writeback
---
--- @area Files
local report, tool, units = require("report"), require("tool"), require("units")

local min_ns, started = tool.min_ns(0), map()
local REASONS = kernel.constants("enum wb_reason")
local rounds = report.events("writeback", {
  { "DEVICE", -10, "device" }, { "PAGES", 8, "pages" }, { "TIME(ms)", 10, "ns", units.ms },
  { "REASON", 0, "reason", function(reason) return reason:gsub("^WB_REASON_", ""):lower() end },
})

probe("tracepoint:writeback:writeback_start", function(args)
  started[task()] = { time = now(), budget = args.nr_pages }
end, { scope = "system" })

probe("tracepoint:writeback:writeback_written", function(args)
  local start = started[task()]
  if not start then return end
  started[task()] = nil
  local ns = now() - start.time
  if ns >= min_ns then
    rounds:emit{ device = args.name, pages = start.budget - args.nr_pages, ns = ns, reason = REASONS[args.reason] }
  end
end, { scope = "system" })

span("kernel:do_writepages", function(args, _, ns, budget)
  local pages = budget - args.wbc.nr_to_write
  if pages <= 0 or ns < min_ns then return end
  local inode = args.mapping.host
  -- The inodes of block devices share one superblock, so only their own writeback state knows the device.
  local own = kernel.has_field("struct inode", "i_wb") and inode.i_wb
  local device = own and own.bdi or inode.i_sb.s_bdi
  rounds:emit{ device = device.dev_name, pages = pages, ns = ns, reason = "direct" }
end, {
  enter = function(args) return not started[task()] and args.wbc.nr_to_write end, scope = "system", optional = true,
})
