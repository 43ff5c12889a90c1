--- Add up the time spent in each device's interrupt handler.
---
--- With a command or -p, it counts only the interrupts that take CPU time away from that process.
---
---   gtr run hardirqs -d 10
---
--- @area CPU
local interrupts = require("interrupts")

interrupts.report("rawtracepoint:irq_handler_entry", "rawtracepoint:irq_handler_exit", { "HARDIRQ", -24, "irq" },
  function(args) return str(args.action.name, 32) end)
