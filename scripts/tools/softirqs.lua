--- Add up the time spent in each kind of soft interrupt.
---
--- With a command or -p, it counts only the interrupts that take CPU time away from that process.
---
---   gtr run softirqs -d 10
---
--- @area CPU
local interrupts = require("interrupts")

local NAMES = {}
for name in ("hi timer net_tx net_rx block irq_poll tasklet sched hrtimer rcu"):gmatch("%S+") do
  NAMES[kernel.enum(name:upper() .. "_SOFTIRQ")] = name
end

interrupts.report("rawtracepoint:softirq_entry", "rawtracepoint:softirq_exit", { "SOFTIRQ", -10, "irq" },
  function(args) return NAMES[args.vec_nr] end)
