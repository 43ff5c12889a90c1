--- Add up the time spent in each hardware interrupt's handler.
---
--- These are the interrupts of devices, of each CPU's timer, and those that CPUs send to each other.
--- With a command or -p, it counts only the interrupts that take CPU time away from that process.
---
---   gtr run hardirqs -d 10
---
--- @area CPU
local interrupts = require("interrupts")

local entries, exits, names = { "rawtracepoint:irq_handler_entry" }, { "rawtracepoint:irq_handler_exit" }, {}

-- On x86 these interrupts bypass the code for devices, and each has tracepoints of its own.
for _, vector in ipairs { "local_timer", "reschedule", "call_function", "call_function_single", "irq_work" } do
  if kernel.has_site("rawtracepoint:" .. vector .. "_entry") then
    table.insert(entries, "rawtracepoint:" .. vector .. "_entry")
    table.insert(exits, "rawtracepoint:" .. vector .. "_exit")
    names[vector .. "_exit"] = vector
  end
end

interrupts.report(entries, exits, { "HARDIRQ", -24, "irq" }, function(args)
  if func() == "irq_handler_exit" then return str(args.action.name, 32) end
  return names[func()]
end)
