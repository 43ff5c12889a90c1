-- Prints the Java frames of each failed open, in the form that Traces.java uses. It names them after the JVM has ended.
local opens = count()
probe("syscall:openat", function(args)
  local name = str(args.filename)
  if name and name:startswith("/missing/") then opens[{name = name, stack = ustack()}]:add() end
end)

local waiting = event("waiting")
probe("syscall:unlink*", function(args) waiting:emit{name = str(args.pathname), stack = ustack()} end)
waiting:on(function(e)
  if tostring(e.stack):find("Traces.awaitTracer (Traces.java:", 1, true) then io.open(e.name .. ".ready", "w"):close() end
end)

on_exit(function()
  for key in pairs(opens) do
    local java, all = {key.name}, {key.name}
    for _, frame in ipairs(key.stack:frames()) do
      all[#all + 1] = frame.inlined and frame.name .. "[inlined]" or frame.name
      if frame.language and frame.name:find(".", 1, true) then
        java[#java + 1] = ("%s@%s:%d"):format(frame.name, frame.file or "null", frame.line or 0)
      end
    end
    print("gtr " .. table.concat(java, " "))
    print("all " .. table.concat(all, " "))
  end
end)
