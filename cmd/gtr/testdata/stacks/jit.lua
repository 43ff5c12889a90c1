-- Runs chains.lua on jit.c, which waits in the folder "shared".
require("chains")
on_start(function() io.open("shared/go", "w"):close() end)

local seen = event("seen")
require("on_marker")(function() seen:emit{ stack = ustack() } end)
seen:on(function(e)
  print(e.stack)
  io.open("shared/seen", "w"):close()
end)
