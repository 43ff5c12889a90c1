--- List the files that processes have open now, as lsof does.
---
--- The names are those in /proc/PID/fd. OFFSET is where the next read or write goes.
---
---   gtr run files -p 1234
---   gtr run files --deleted
---   gtr run files --path /var/log
---
--- @area Files
local files, linux, report, tool = require("files"), require("linux"), require("report"), require("tool")

local has_name = tool.name_filter()
local text = option("path", nil, "show only the files whose path contains this text")
local only_deleted = option("deleted", false, "show only the files that have been deleted, and still take room")

local listed = report.events("file", {
  report.PID, report.COMM, { "FD", 5, "fd" }, { "MODE", -4, "mode" }, { "TYPE", -6, "type" },
  { "SIZE", 12, "size" }, { "OFFSET", 12, "offset" },
  { "PATH", 0, function(e) return e.path and e.path .. (e.deleted and " (deleted)" or "") end, pure = true },
})

local kind = linux.filetype
local TYPES = {
  [kind.S_IFREG] = "file", [kind.S_IFDIR] = "dir", [kind.S_IFCHR] = "char", [kind.S_IFBLK] = "block",
  [kind.S_IFIFO] = "pipe", [kind.S_IFSOCK] = "socket", [kind.S_IFLNK] = "link",
}
local MODES = { [0] = "-", "r", "w", "rw" }
local SOCKFS, PIPEFS, NSFS, ANON_INODE_FS, PIDFS = 0x534f434b, 0x50495045, 0x6e736673, 0x09041934, 0x50494446

--- Returns the name of a file that is in no directory, or nothing for any other file.
local function special_name(file)
  local inode = file.f_inode
  local magic, number = inode.i_sb.s_magic, ":[" .. inode.i_ino .. "]"
  if magic == SOCKFS then return "socket" .. number end
  if magic == PIPEFS then return "pipe" .. number end
  if magic == NSFS then return (str(cast("struct ns_common *", inode.i_private).ops.name, 24) or "") .. number end
  if magic == ANON_INODE_FS then return "anon_inode:" .. (path(file, 64) or "") end
  if magic == PIDFS then return "anon_inode:[pidfd]" end
end

--- Returns a file's name, and whether it has been deleted.
local function name_of(file)
  local special, entry = special_name(file), file.f_path.dentry
  if special then return special, false end
  if entry.d_parent ~= entry then return path(file, 4096), entry.d_hash.pprev == nil end
  -- A file in memory, as from memfd_create, has a name but never had a directory.
  if file.f_inode.i_nlink == 0 then return "/" .. (files.name(entry.d_name) or ""), true end
  return path(file, 4096), false
end

probe("iter:task_file", function(args)
  if not has_name() then return end
  local file, inode = args.file, args.file.f_inode
  local name, deleted = name_of(file)
  if only_deleted and not deleted or text and not (name and name:find(text, 1, true)) then return end
  local magic = inode.i_sb.s_magic
  listed:emit {
    comm = comm(), fd = args.fd, mode = MODES[file.f_mode & 3],
    type = magic ~= ANON_INODE_FS and magic ~= PIDFS and TYPES[inode.i_mode & kind.S_IFMT] or "other",
    inode = inode.i_ino, size = inode.i_size, offset = file.f_pos, path = name, deleted = deleted,
  }
end)
