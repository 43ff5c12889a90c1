--- Show each process that exits, with its age and its exit status or signal.
---
--- A process ends when its last thread does. The status is the one that its parent gets from wait.
---
---   gtr run exitsnoop -- make
---   gtr run exitsnoop --failed
---
--- @area Processes
local report, tool, units = require("report"), require("tool"), require("units")

local SIGNAL_GROUP_EXIT = 4
local has_name = tool.name_filter()
local only_failed = option("failed", false, "show only the processes that do not exit with status 0")
local threads = option("threads", false, "also show each thread that exits")
local exits = report.events("exit", {
  report.PID, { "TID", -7, "tid" }, { "PPID", -7, "ppid" }, report.COMM,
  { "AGE", 8, "age_ns", units.time }, { "STATUS", 6, "status" }, { "SIGNAL", 0, "signal", units.signal },
})

-- gtr makes the command's process before it attaches the probes, so the command's age counts from its exec.
local process, began = target(), map()
local own_status <close> = process and io.open("/proc/self/status")
if own_status then
  local gtr = tonumber(own_status:read("a"):match("\nNSpid:[^\n]*%s(%d+)\n"))
  probe("rawtracepoint:sched_process_exec", function()
    if pid() == process and ppid() == gtr and not began[process] then began[process] = now() end
  end)
end

local function birth(t) return process and tid(t) == process and began[process] or t.start_time end

local function exited(t, is_last)
  if not (is_last or threads) then return end
  local shown, code = threads and t or t.group_leader, t.exit_code
  if is_last then
    code = t.signal.flags & SIGNAL_GROUP_EXIT ~= 0 and t.signal.group_exit_code or t.group_leader.exit_code
  end
  if only_failed and code == 0 or not has_name(shown) then return end
  local signal = code & 0x7f
  exits:emit{
    tid = tid(shown), ppid = ppid(), comm = comm(shown), age_ns = now() - birth(shown),
    status = signal == 0 and code >> 8 or nil, signal = signal ~= 0 and signal or nil,
  }
end

-- The kernel picks one thread as the last, but only newer kernels tell the tracepoint. Older ones tell the
-- function that they call just before it. The count of live threads is a last resort, because two threads
-- that exit together may both find it at 0.
local TRACEPOINT, FUNCTION = "rawtracepoint:sched_process_exit", "kernel:taskstats_exit"
local is_told = kernel.has_field("struct trace_event_raw_sched_process_exit", "group_dead")
if is_told or kernel.has_site(FUNCTION) then
  probe(is_told and TRACEPOINT or FUNCTION, function(args) exited(args[1], cast("int", args[2]) ~= 0) end)
else
  probe(TRACEPOINT, function(args) exited(args[1], args[1].signal.live.counter == 0) end)
end
