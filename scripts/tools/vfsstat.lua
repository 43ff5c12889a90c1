--- Count reads, writes, opens, creations and syncs in each second.
---
---   gtr run vfsstat
---
--- @area Files
local report, tool = require("report"), require("tool")

local OPERATIONS = { "read", "write", "open", "create", "sync" }
local FUNCTIONS = {
  read = "vfs_read", write = "vfs_write", open = "security_file_open", create = "security_inode_create",
}
-- Each of these functions may be inlined into the ones before it in the list. So all are probed, and
-- a sync is counted only at the first one that it reaches.
local SYNCS = { "kernel:__*_sys_fsync", "kernel:__*_sys_fdatasync", "kernel:vfs_fsync", "kernel:vfs_fsync_range" }

local calls, columns = count(), { { "TIME", -8, "time" } }
for _, operation in ipairs(OPERATIONS) do
  local name = FUNCTIONS[operation]
  if name then probe(tool.first_site("kernel:" .. name), function() calls[operation]:add() end) end
  table.insert(columns, { operation:upper(), 9, operation })
end

local syncing = map()
span(SYNCS, function() syncing[tid()] = nil end, {
  enter = function()
    if syncing[tid()] then return false end
    syncing[tid()] = true
    calls.sync:add()
  end,
})

local show = report.records("vfs", columns)
report.each_interval(1, function()
  local counts, row = drain(calls), { time = os.date("%H:%M:%S") }
  for _, operation in ipairs(OPERATIONS) do row[operation] = counts[operation] or 0 end
  show(row)
end)
