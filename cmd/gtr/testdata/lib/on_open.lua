-- Runs a probe function at each of the workload's open steps, with the path's address.
local O_NOCTTY = require("linux").open.O_NOCTTY

return function(fn)
  probe("syscall:openat", function(args)
    if args.flags & O_NOCTTY ~= 0 then fn(args.filename) end
  end)
end
