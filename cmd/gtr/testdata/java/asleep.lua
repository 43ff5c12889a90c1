-- Samples the calls by which a JVM's main thread sleeps. It also prints that thread's stack as an iterator finds it.
sample("syscall:futex", {stacks = true, filter = function() return comm() == "java" end})
local threads = probe("iter:task", function()
  if comm() == "java" then print("iterated", ustack()) end
end)
every("100ms", function() threads:run() end)
