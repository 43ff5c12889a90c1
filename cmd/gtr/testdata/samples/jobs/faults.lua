local site = option("site", "uprobe:libc:malloc", "the function")
local cost = counter(option("event", "software:page-faults", "such as hardware:cycles"))
local per_call = hist()

span(site, function(args, ret, ns, before)
  per_call:add(cost:read() - before)
end, { enter = function() return cost:read() end })
