--- Show each process that the out-of-memory killer ends, and the process that triggered it.
---
---   gtr run oomkill
---
--- @area Processes
local linux, report, tool = require("linux"), require("report"), require("tool")

local kills = report.events("oom_kill", {
  report.PID, report.COMM, { "VICTIM", -7, "victim" }, { "VICTIM_COMM", -16, "victim_comm" },
  { "LIMIT(pages)", 12, "pages" },
})

-- The killer chooses one process, but also ends those that share its memory, and its whole cgroup under
-- memory.oom.group. It spares one that is exiting anyway. So the victims are told by the signals that it sends.
local limits = map()

span(tool.first_site("kernel:oom_kill_process"), function() limits[task()] = nil end, {
  enter = function(args) limits[task()] = args.oc.totalpages end, scope = "system",
})

probe("rawtracepoint:signal_generate", function(args)
  local victim, pages = args.task, args.sig == linux.signal.SIGKILL and limits[task()]
  -- When a cgroup is killed, the chosen process gets a second signal. By then it has an oom_mm.
  if pages and not victim.signal.oom_mm and (traced(victim) or traced(task())) then
    charge_to(container(victim))
    kills:emit{ comm = comm(), victim = pid(victim), victim_comm = comm(victim), pages = pages }
  end
end, { scope = "system" })
