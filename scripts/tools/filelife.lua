--- Show each file that is created and then deleted, with its age.
---
---   gtr run filelife -- make
---
--- @area Files
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

-- Most files are never deleted, so the map has to drop its oldest entries when it is full.
local born, new = map { lru = true }, shared { files = 0 }
local deleted = report.events("delete", {
  report.PID, report.COMM, { "AGE", 8, "age_ns", units.time }, { "FILE", 0, "name" },
})

--- An inode's address does not do as a key, since the kernel may drop the inode from memory and read it again.
local function identity(inode) return { inode.i_sb.s_dev, inode.i_ino, inode.i_generation } end

local function note_birth(inode)
  if not inode or files.is_overlay(inode) then return end
  local key = identity(inode)
  if not born[key] then new.files = new.files + 1 end
  born[key] = now()
end

probe(tool.first_site("kernel:security_file_open"), function(args)
  if files.is_new(args.file) then note_birth(args.file.f_inode) end
end)

-- mknod, overlayfs and the NFS server create files without opening them.
span("kernel:vfs_create", function(args, ret)
  if ret == 0 then note_birth(args.dentry.d_inode) end
end)

--- Describes a new file that is about to lose its last name, or returns false.
local function doomed(dentry)
  local inode = dentry.d_inode
  if not (inode and inode.i_nlink == 1 and born[identity(inode)]) then return false end
  return { key = identity(inode), name = files.name(dentry.d_name) }
end

local function note_death(_, ret, _, file)
  local since = ret == 0 and born[file.key]
  if not since then return end
  born[file.key] = nil
  new.files = new.files - 1
  deleted:emit{ comm = comm(), age_ns = now() - since, name = file.name }
end

span("kernel:vfs_unlink", note_death, { enter = function(args) return doomed(args.dentry) end })

-- A rename deletes the file that had the new name.
span("kernel:vfs_rename", note_death, {
  enter = function(args)
    local RENAME_EXCHANGE, rename = 2, args.rd
    return rename.flags & RENAME_EXCHANGE == 0 and rename.old_dentry ~= rename.new_dentry and doomed(rename.new_dentry)
  end,
})

on_exit(function()
  local forgotten = new.files - #born
  if forgotten > 0 then io.stderr:write(("filelife: the oldest %d new files were forgotten\n"):format(forgotten)) end
end)
