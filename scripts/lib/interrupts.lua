--- Measures the time that interrupt handlers take.
local report, units = require("report"), require("units")

local interrupts = {}

--- Times each run of a handler from the tracepoint `entry` to the tracepoint `leave`, and reports the totals by name.
---@param entry string|string[]
---@param leave string|string[]
---@param column report.Column            the column that shows the name, which is in the field `irq`
---@param name_of fun(args: table): any   a probe function that returns the name, given the arguments of `leave`
function interrupts.report(entry, leave, column, name_of)
  local entered, ns = map(), stats()

  probe(entry, function() entered[cpu()] = now() end, { scope = "target" })

  probe(leave, function(args)
    local since = entered[cpu()]
    if since then ns[{ irq = name_of(args) }]:add(now() - since) end
  end, { scope = "target" })

  report.top(ns, {
    column, { "COUNT", 9, "count" }, { "TOTAL", 9, "sum", units.time }, { "MAX", 9, "max", units.time },
  }, { interval = 0, by = "sum" })
end

return interrupts
