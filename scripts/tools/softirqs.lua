--- Add up the time in each kind of soft interrupt. With a target, that is the time taken from it.
---
---   gtr run softirqs -d 10
---
--- @area CPU
local report, units = require("report"), require("units")

local NAMES = {}
for name in ("hi timer net_tx net_rx block irq_poll tasklet sched hrtimer rcu"):gmatch("%S+") do
  NAMES[kernel.enum(name:upper() .. "_SOFTIRQ")] = name
end

local entered, ns = map(), stats()

probe("rawtracepoint:softirq_entry", function() entered[cpu()] = now() end, { scope = "target" })

probe("rawtracepoint:softirq_exit", function(args)
  local since = entered[cpu()]
  if since then ns[{ irq = NAMES[args.vec_nr] }]:add(now() - since) end
end, { scope = "target" })

report.top(ns, {
  { "SOFTIRQ", -10, "irq" }, { "COUNT", 9, "count" },
  { "TOTAL", 9, "sum", units.time }, { "MAX", 9, "max", units.time },
}, { interval = 0, by = "sum" })
