-- Takes something of each kind from the kernel, and ends when all have worked.
local turns, seen = count(), event("seen")
local faults = counter("software:page-faults")

probe("usdt:./patient:patient:tick", function() turns:add() end)
probe("tracepoint:sched:sched_process_exit", function() end)
sample("profile:hz:99", { on = function() end })
span("syscall:lseek", function() seen:emit{ stack = ustack(), faults = faults:read() } end)
seen:on(function(e)
  assert(tostring(e.stack):find("serve"), "a stack lacks its names")
  exit()
end)
