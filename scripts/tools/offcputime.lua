--- Add up the time that threads spend off a CPU, by the stacks at which they left it.
---
---   gtr run offcputime --save offcpu.svg -p 181 -d 30
---   gtr run offcputime --min 1 -- ./slow
---
--- @area CPU
local tasks, tool = require("tasks"), require("tool")

local min_ns, stack_key = tool.min_ns(0), tasks.stack_key()
local only_blocked = option("blocked", false, "count only blocked time, not the time after a preemption")
local left, usecs = map(), sum()

tasks.on_switch(function(prev, next, how)
  if tasks.is_wanted(prev) and (how == "blocked" or how == "preempted" and not only_blocked) then
    left[prev] = { time = now(), key = stack_key() }
  end
  local away = left[next]
  if not away then return end
  left[next] = nil
  local ns = now() - away.time
  if ns >= min_ns then usecs[away.key]:add(ns // 1000) end
end)

tasks.report_stacks(usecs)
