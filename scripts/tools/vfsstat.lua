--- Count reads, writes, opens, creations and syncs in each second.
---
---   gtr run vfsstat
---
--- @area Files
local report, tool = require("report"), require("tool")

local OPERATIONS = { "read", "write", "open", "create", "sync" }
local FUNCTIONS = { "vfs_read", "vfs_write", "security_file_open", "security_inode_create", "vfs_fsync_range" }

local calls, columns = count(), { { "TIME", -8, "time" } }
for i, operation in ipairs(OPERATIONS) do
  probe(tool.first_site("kernel:" .. FUNCTIONS[i]), function() calls[operation]:add() end)
  table.insert(columns, { operation:upper(), 9, operation })
end

local show = report.records("vfs", columns)
report.each_interval(1, function()
  local counts, row = drain(calls), { time = os.date("%H:%M:%S") }
  for _, operation in ipairs(OPERATIONS) do row[operation] = counts[operation] or 0 end
  show(row)
end)
