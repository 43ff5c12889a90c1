--- Show each call that flushes files to disk, and how long it took.
---
--- That includes a write that waits for the disk, such as one to a file that was opened with O_SYNC or O_DSYNC.
---
---   gtr run syncsnoop
---   gtr run syncsnoop --min 10
---
--- @area Files
local fileio, files, linux = require("fileio"), require("files"), require("linux")
local report, tool, units = require("report"), require("tool"), require("units")

local RWF_SYNCS = 0x2 | 0x4 -- RWF_DSYNC and RWF_SYNC
local S_SYNC, SB_SYNCHRONOUS = 0x1, 0x10 -- from chattr +S, and from mount -o sync

local has_name, min_ns = tool.name_filter(), tool.min_ns(0)
local syncs = report.events("sync", {
  report.PID, report.COMM, { "CALL", -16, "call" }, { "TIME(ms)", 10, "ns", units.ms }, { "PATH", 0, "path" },
})

local function show(command, call, file, ret, ns)
  if ns >= min_ns then syncs:emit{ comm = command, call = call, ret = ret, ns = ns, path = file and path(file) } end
end

local function write_flushes(file, flags)
  if not (files.is(file, "S_IFREG") or files.is(file, "S_IFBLK")) then return false end
  local inode = file.f_mapping.host
  return file.f_flags & linux.open.O_DSYNC | flags & RWF_SYNCS | inode.i_flags & S_SYNC
    | inode.i_sb.s_flags & SB_SYNCHRONOUS ~= 0
end

local sites, kinds = files.sites("syscall", {
  file = { "fsync", "fdatasync", "syncfs", "sync_file_range" }, mapping = { "msync" }, all = { "sync" },
  write = files.WRITES,
})

span(sites, function(args, ret, ns)
  local kind, file = kinds[func()], nil
  if kind == "mapping" then file = fileio.mapped_at(args[1]) elseif kind ~= "all" then file = files.of(args[1]) end
  show(comm(), func(), file, ret, ns)
end, {
  enter = function(args)
    if kinds[func()] ~= "write" then return has_name() end
    return write_flushes(files.of(args[1]), func() == "pwritev2" and args.flags or 0) and has_name()
  end,
})

local function flushes(operation, file, flags)
  return (operation == "sync" or write_flushes(file, flags)) and has_name()
end

for _, interface in ipairs { "io_uring", "aio" } do
  local on_request = interface == "aio" and fileio.on_aio or fileio.on_uring
  on_request({ "sync", "write" }, function(operation, file, ret, ns, command)
    show(command, interface .. " " .. operation, file, ret, ns)
  end, flushes)
end
