-- Gives a probe the current thread's page faults in the workload's arena, by a counter.
-- The rest are taken off, since Go's scheduler and the kernel's reclaim add some at any time.
local all, elsewhere = counter("software:page-faults"), map()

probe("software:page-faults", function(args)
  if args.addr >> 32 ~= 0x20 then elsewhere[tid()] = (elsewhere[tid()] or 0) + 1 end
end)

return function() return all:read() - (elsewhere[tid()] or 0) end
