--- Show each system call that sends a signal, and its result.
---
--- These are kill, tkill, tgkill, the calls behind sigqueue, and pidfd_send_signal. sigsnoop also shows
--- the signals that the kernel sends.
---
---   gtr run killsnoop
---   gtr run killsnoop --signal KILL
---
--- @area Processes
local files, report, tool, units = require("files"), require("report"), require("tool"), require("units")

local PIDFD_SELF_THREAD, PIDFD_SELF_THREAD_GROUP = -10000, -10001
local has_name, has_result, is_wanted = tool.name_filter(), tool.failure_filter(), tool.signal_filter()
local signals = report.events("signal", {
  report.PID, report.COMM, { "SIGNAL", -9, "signal", units.signal }, { "TARGET", -7, "target" },
  { "RESULT", 0, "ret", units.result },
})

local function sent(signal, target, ret)
  if has_name() and has_result(ret) and is_wanted(signal) then
    signals:emit{ comm = comm(), signal = signal, target = target, ret = ret, call = func() }
  end
end

probe({ "sysret:kill", "sysret:tkill", "sysret:tgkill", "sysret:rt_sigqueueinfo", "sysret:rt_tgsigqueueinfo" },
  function(args, ret) sent(args.sig, args.pid, ret) end)

-- Returns the struct pid behind a pidfd. That is a file of pidfs, an anonymous file on kernels without pidfs,
-- or a process's directory in /proc.
local function pid_behind(file)
  local system = str(file.f_inode.i_sb.s_type.name, 16)
  if system == "proc" then return container_of(file.f_inode, "struct proc_inode", "vfs_inode").pid end
  if system == "pidfs" then return cast("struct pid *", file.f_inode.i_private) end
  if system == "anon_inodefs" and str(file.f_path.dentry.d_name.name, 32) == "[pidfd]" then
    return cast("struct pid *", file.private_data)
  end
end

-- This runs at the call's entry, because the target may be gone by its return.
local function target_of(args)
  if args.pidfd == PIDFD_SELF_THREAD then return tid() end
  if args.pidfd == PIDFD_SELF_THREAD_GROUP then return pid() end
  local link = try(pid_behind(files.of(args.pidfd)).tasks[0].first)
  return link and tid(cast("struct task_struct *", cast("long", link) - offsetof("struct task_struct", "pid_links")))
end

span("syscall:pidfd_send_signal", function(args, ret, _, target) sent(args.sig, target, ret) end, { enter = target_of })
