--- Add up the time in each device's interrupt handler. With a target, that is the time taken from it.
---
---   gtr run hardirqs -d 10
---
--- @area CPU
local report, units = require("report"), require("units")

local entered, ns = map(), stats()

probe("rawtracepoint:irq_handler_entry", function() entered[cpu()] = now() end, { scope = "target" })

probe("rawtracepoint:irq_handler_exit", function(args)
  local since = entered[cpu()]
  if since then ns[{ irq = str(args.action.name, 32) }]:add(now() - since) end
end, { scope = "target" })

report.top(ns, {
  { "HARDIRQ", -24, "irq" }, { "COUNT", 9, "count" },
  { "TOTAL", 9, "sum", units.time }, { "MAX", 9, "max", units.time },
}, { interval = 0, by = "sum" })
