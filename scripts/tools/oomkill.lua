--- Show each process that the out-of-memory killer ends, and the process that triggered it.
---
---   gtr run oomkill
---
--- @area Processes
local report, tool = require("report"), require("tool")

local kills = report.events("oom_kill", {
  report.PID, report.COMM, { "VICTIM", -7, "victim" }, { "VICTIM_COMM", -16, "victim_comm" },
  { "LIMIT(pages)", 12, "pages" },
})

probe(tool.first_site("kernel:oom_kill_process"), function(args)
  local victim = args.oc.chosen
  if traced(victim) or traced(task()) then
    kills:emit{ comm = comm(), victim = pid(victim), victim_comm = comm(victim), pages = args.oc.totalpages }
  end
end, { scope = "system" })
