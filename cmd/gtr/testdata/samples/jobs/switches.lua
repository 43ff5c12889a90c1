local switches = counter("software:context-switches")
local wrote = event("write")

span("syscall:write", function(args, ret, ns, before)
  wrote:emit{ fd = args.fd, ret = ret, switches = switches:read() - before }
end, { enter = function() return switches:read() end })
