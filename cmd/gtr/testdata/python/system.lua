-- Starts Python once tracing has begun, and prints the first whole stack of its system calls.
local seen = event("seen")
probe("syscall:getppid", function()
  if comm() == "python3" then seen:emit{ stack = ustack() } end
end)
seen:on(function(e)
  if not tostring(e.stack):find("[incomplete]", 1, true) then
    print(e.stack)
    exit()
  end
end)
on_start(function()
  os.execute([[PYTHONHOME=/usr python3 -S -c 'import os, time
def call(): os.getppid()
for _ in range(600): call(), time.sleep(0.1)' >/dev/null 2>&1 &]])
end)
after(60, exit)
