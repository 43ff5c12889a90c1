--- Count reads, writes, opens, creations and syncs in each second.
---
---   gtr run vfsstat
---
--- @area Files
local files, linux, report, tool = require("files"), require("linux"), require("report"), require("tool")

local OPERATIONS = { "read", "write", "open", "create", "sync" }
local MAY_WRITE = 2
-- Each of these functions may be inlined into the ones before it in the list. So all are probed, and
-- a sync is counted only at the first one that it reaches.
local SYNCS = { "kernel:__*_sys_fsync", "kernel:__*_sys_fdatasync", "kernel:vfs_fsync", "kernel:vfs_fsync_range" }

local calls = count()

-- read, readv, io_uring, AIO, sendfile and splice have only this check in common. Listing a directory makes it too.
probe(tool.first_site("kernel:security_file_permission"), function(args)
  if files.is(args.file, "S_IFDIR") or files.is_overlay(args.file.f_inode) then return end
  calls[args.mask & MAY_WRITE ~= 0 and "write" or "read"]:add()
end)

probe("kernel:security_file_open", function(args)
  local file = args.file
  if files.is_overlay(file.f_inode) then return end
  calls.open:add()
  if files.is_new(file) or file.f_flags & linux.open.O_TMPFILE == linux.open.O_TMPFILE then calls.create:add() end
end)

span("kernel:vfs_create", function(args, ret)
  if ret == 0 and args.dentry.d_inode and not files.is_overlay(args.dentry.d_inode) then calls.create:add() end
end)

local syncing = map()
span(SYNCS, function() syncing[tid()] = nil end, {
  enter = function()
    if syncing[tid()] then return false end
    syncing[tid()] = true
    calls.sync:add()
  end,
})

local columns = { { "TIME", -8, "time" } }
for _, operation in ipairs(OPERATIONS) do table.insert(columns, { operation:upper(), 9, operation }) end

local show = report.records("vfs", columns)
report.each_interval(1, function()
  report.drain(calls, function(counts, container)
    local row = { container = container, time = os.date("%H:%M:%S") }
    for _, operation in ipairs(OPERATIONS) do row[operation] = counts[operation] or 0 end
    show(row)
  end)
end)
