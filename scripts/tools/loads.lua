--- Show the whole machine's load averages every second. This tool does not need root.
---
---   gtr run loads
---
--- @area CPU
local report = require("report")

local function average(heading, field) return { heading, 7, field, function(n) return ("%.2f"):format(n) end } end

local show = report.records("load", {
  { "TIME", -8, "time" }, average("1MIN", "one"), average("5MIN", "five"), average("15MIN", "fifteen"),
  { "RUNNABLE", 9, "runnable" },
})

report.each_interval(1, function()
  local file <close> = assert(io.open("/proc/loadavg"))
  local one, five, fifteen, runnable = file:read("n", "n", "n", "n")
  show{ time = os.date("%H:%M:%S"), one = one, five = five, fifteen = fifteen, runnable = runnable }
end)
