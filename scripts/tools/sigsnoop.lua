--- Show each signal that is raised, whether by a process or by the kernel, and what became of it.
---
--- With a command or -p, it shows the signals that the process sends and those that it gets.
--- A signal from the kernel, such as that of a timer or a fault, has pid 0.
---
---   gtr run sigsnoop -p 181
---   gtr run sigsnoop --signal KILL
---
--- @area Processes
local linux, report, tool, units = require("linux"), require("report"), require("tool"), require("units")

local SI_USER, SI_KERNEL, SI_TIMER, SI_ASYNCIO, SI_SIGIO = 0, 0x80, -2, -4, -5
local SOURCES = {
  [SI_USER] = "user", [-1] = "sigqueue", [SI_TIMER] = "timer", [-3] = "mqueue", [SI_ASYNCIO] = "aio",
  [SI_SIGIO] = "io", [-6] = "tkill",
}
local OUTCOMES = { [0] = "queued", "ignored", "already pending", "queue full", "queued without info" }

local has_name, is_wanted = tool.name_filter(), tool.signal_filter()
local signals = report.events("signal", {
  report.PID, report.COMM, { "SIGNAL", -9, "signal", units.signal }, { "TARGET", -7, "target" },
  { "TARGET_COMM", -16, "target_comm" }, { "SOURCE", -8, "source" }, { "OUTCOME", 0, "outcome" },
})

probe("rawtracepoint:signal_generate", function(args)
  if not is_wanted(args.sig) then return end
  -- In place of a pointer, the kernel passes 0 for a signal on behalf of the current task, and 1 for its own.
  local info = cast("long", args.info)
  local code = info == 0 and SI_USER or info == 1 and SI_KERNEL or args.info.si_code
  local from_child = args.sig == linux.signal.SIGCHLD and code > 0 and code ~= SI_KERNEL
  -- The kernel's signals often come from an interrupt, and then the current task has no part in them.
  local has_sender = from_child or code <= 0 and code ~= SI_TIMER and code ~= SI_ASYNCIO and code ~= SI_SIGIO
  local target = args.task
  if not (traced(target) or has_sender and traced(task())) then return end
  if not (has_name(target) or has_sender and has_name()) then return end
  charge_to(container(has_sender and task() or target))
  signals:emit{
    pid = has_sender and pid() or 0, tid = has_sender and tid() or 0, comm = has_sender and comm() or nil,
    signal = args.sig, target = args.group ~= 0 and pid(target) or tid(target), target_comm = comm(target),
    code = code, source = from_child and "child" or SOURCES[code] or "kernel",
    outcome = OUTCOMES[args.result],
  }
end, { scope = "system" })
