--- Show each call that mounts, unmounts, moves or changes a file system, by the old interface or the new one.
---
--- The new interface takes several calls for one mount: fsopen, fsconfig, fsmount and move_mount. NAMESPACE is the
--- caller's mount namespace, as in /proc/PID/ns/mnt.
---
---   gtr run mountsnoop
---   gtr run mountsnoop --failed -- mount -a
---
--- @area Files
local files, linux, report = require("files"), require("linux"), require("report")
local tool, units = require("tool"), require("units")

local MAX_TEXT = 1024
local HERE, NOWHERE = linux.at.AT_FDCWD, -1
local MS_MGC_MSK, MS_MGC_VAL = 0xffff0000, 0xc0ed0000 -- a mark that old programs put in the flags
local HAS_TEXT = { [1] = true, [3] = true, [4] = true } -- the commands of fsconfig that set a string or a path
local FSCONFIG_COMMANDS = { [6] = "create", [7] = "reconfigure", [8] = "create_excl" }

-- The names of each call's flags are those of mount(8)'s options, where it has one.
local ATTRIBUTES = {
  [0x1] = "ro", [0x2] = "nosuid", [0x4] = "nodev", [0x8] = "noexec", [0x10] = "noatime", [0x20] = "strictatime",
  [0x80] = "nodiratime", [0x100000] = "idmap", [0x200000] = "nosymfollow",
}
local TREE = { [0x1] = "clone", [0x2] = "namespace", [0x8000] = "rec" }
local MOUNT = {
  [0x1] = "ro", [0x2] = "nosuid", [0x4] = "nodev", [0x8] = "noexec", [0x10] = "sync", [0x20] = "remount",
  [0x40] = "mand", [0x80] = "dirsync", [0x100] = "nosymfollow", [0x400] = "noatime", [0x800] = "nodiratime",
  [0x1000] = "bind", [0x2000] = "move", [0x4000] = "rec", [0x8000] = "silent", [0x20000] = "unbindable",
  [0x40000] = "private", [0x80000] = "slave", [0x100000] = "shared", [0x200000] = "relatime",
  [0x800000] = "iversion", [0x1000000] = "strictatime", [0x2000000] = "lazytime",
}
local FLAGS = {
  mount = MOUNT, umount2 = { [0x1] = "force", [0x2] = "detach", [0x4] = "expire", [0x8] = "nofollow" },
  move_mount = { [0x100] = "set_group", [0x200] = "beneath" },
  open_tree = TREE, open_tree_attr = TREE, mount_setattr = { [0x8000] = "rec" },
}

local function add_names(words, names, bits, prefix)
  for bit = 0, 31 do
    local name = names[(bits or 0) & 1 << bit]
    if name then words[#words + 1] = (prefix or "") .. name end
  end
end

local function options(e)
  local words = {}
  add_names(words, FLAGS[e.call] or {}, e.flags)
  add_names(words, ATTRIBUTES, e.attr_set)
  add_names(words, ATTRIBUTES, e.attr_clr, "-")
  add_names(words, MOUNT, e.propagation)
  if e.data and e.data ~= "" then words[#words + 1] = e.value and e.data .. "=" .. e.value or e.data end
  return #words > 0 and table.concat(words, ",") or nil
end

local has_name, has_result = tool.name_filter(), tool.failure_filter()
local mounts = report.events("mount", {
  report.PID, report.COMM, { "NAMESPACE", -10, "namespace" }, { "CALL", -14, "call" },
  { "RESULT", -7, "ret", units.result }, { "TIME(ms)", 9, "ns", units.ms }, { "FS", -8, "fs" },
  { "SOURCE", -16, "source" }, { "TARGET", -24, "target" }, { "OPTIONS", 0, options },
})

--- For each call, a probe function that gives its arguments common names. `from` and `to` are paths, which start at
--- the descriptors `from_dir` and `to_dir`. `context` is a descriptor from fsopen or fspick.
local CALLS = {
  mount = function(args)
    local flags = args.flags & MS_MGC_MSK == MS_MGC_VAL and args.flags & ~MS_MGC_MSK or args.flags
    return { type = args.type, device = args.dev_name, to = args.dir_name, flags = flags, data = args.data }
  end,
  umount = function(args) return { to = args.name } end,
  umount2 = function(args) return { to = args.name, flags = args.flags } end,
  -- The call moves the current directory, so its paths are shown as they were given.
  pivot_root = function(args)
    return { from_dir = NOWHERE, from = args.new_root, to_dir = NOWHERE, to = args.put_old }
  end,
  fsopen = function(args) return { type = args._fs_name, flags = args.flags } end,
  fspick = function(args) return { to_dir = args.dfd, to = args.path, flags = args.flags } end,
  fsconfig = function(args)
    return { context = args.fd, command = args.cmd, data = args._key, value = HAS_TEXT[args.cmd] and args._value }
  end,
  fsmount = function(args) return { context = args.fs_fd, flags = args.flags, attr_set = args.attr_flags } end,
  move_mount = function(args)
    return {
      from_dir = args.from_dfd, from = args.from_pathname, to_dir = args.to_dfd, to = args.to_pathname,
      flags = args.flags,
    }
  end,
  open_tree = function(args) return { from_dir = args.dfd, from = args.filename, flags = args.flags } end,
  open_tree_attr = function(args)
    return { from_dir = args.dfd, from = args.filename, flags = args.flags, attributes = args.uattr }
  end,
  mount_setattr = function(args)
    return { to_dir = args.dfd, to = args.path, flags = args.flags, attributes = args.uattr }
  end,
}

local entries, returns = {}, {}
for name in pairs(CALLS) do entries[#entries + 1], returns[#returns + 1] = "syscall:" .. name, "sysret:" .. name end

-- Every call saves the same record of integers, so that they all share the large probe at the return. A span would
-- have a copy of that for each call, and be slow to load.
local started = map { capacity = 4096 }

probe(entries, function(args)
  if not has_name() then return end
  local given = CALLS[func()](args)
  local function number(name, default)
    if given[name] == nil then return default or 0 end
    return cast("long", given[name])
  end
  started[task()] = {
    from_dir = number("from_dir", HERE), from = number("from"), to_dir = number("to_dir", HERE), to = number("to"),
    context = number("context", NOWHERE), type = number("type"), device = number("device"), flags = number("flags"),
    command = number("command"), data = number("data"), value = number("value"), attr_set = number("attr_set"),
    attributes = number("attributes"), time = now(),
  }
end, { optional = true })

local function text(address) return str(address, MAX_TEXT) end

probe(returns, function(_, ret)
  local call = started[task()]
  started[task()] = nil
  if not (call and has_result(ret)) then return end
  local ns = now() - call.time
  local fs, from, to = str(call.type, 32), text(call.from), text(call.to)
  local source = text(call.device) or files.full_path(call.from_dir, from, MAX_TEXT)

  local context, moved = files.of(call.context), (from or "") == "" and files.of(call.from_dir) or nil
  if context then fs = try(str(cast("struct fs_context *", context.private_data).fs_type.name, 32)) end
  if moved and (to or files.of(call.to_dir)) then
    -- A mount that comes to move_mount as a descriptor had no path of its own, so name its device.
    fs, source = files.system(moved), text(container_of(moved.f_path.mnt, "struct mount", "mnt").mnt_devname)
  end

  local attributes = cast("struct mount_attr *", call.attributes)
  mounts:emit{
    comm = comm(), namespace = task().nsproxy.mnt_ns.ns.inum, call = func(), ret = ret, ns = ns, fs = fs,
    source = source, target = files.full_path(call.to_dir, to, MAX_TEXT), flags = call.flags,
    data = text(call.data) or FSCONFIG_COMMANDS[call.command], value = text(call.value),
    attr_set = try(attributes.attr_set) or call.attr_set, attr_clr = try(attributes.attr_clr),
    propagation = try(attributes.propagation),
  }
end, { optional = true })
