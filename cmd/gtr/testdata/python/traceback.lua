-- Writes the Python frames at each mark() to the file "got", in the form of marks.py, and the whole stacks to "whole".
local marked, got, whole = event("marked"), assert(io.open("got", "w")), assert(io.open("whole", "w"))
probe("syscall:lseek", function(args)
  if args.fd == 777 then marked:emit{ stack = ustack() } end
end)
marked:on(function(e)
  local names = {}
  for _, frame in ipairs(e.stack:frames()) do
    if frame.language == "Python" then names[#names + 1] = ("%s %s:%d"):format(frame.name, frame.file, frame.line) end
  end
  got:write(table.concat(names, " < "), "\n")
  whole:write((tostring(e.stack):gsub("%+0x%x+", ""):gsub("\n", " < ")), "\n")
end)
on_exit(function() assert(got:close() and whole:close()) end)
