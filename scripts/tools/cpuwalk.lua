--- Show which CPUs are busy, by sampling.
---
---   gtr run cpuwalk -- make -j8
---
--- @area CPU
local report = require("report")

local samples = count()

probe("profile:hz:99", function()
  if task().pid ~= 0 then samples[{ cpu = cpu() }]:add() end
end)

report.summary(samples)
