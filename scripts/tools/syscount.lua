--- Count system calls, and show the most frequent.
---
---   gtr run syscount -- make            the calls of a command
---   gtr run syscount -p 181 --latency   those of a process, with the time they took
---   gtr run syscount --errno ENOENT --process --interval 5
local linux = require("linux")

local top = option("top", 0, "show only this many rows; 0 shows all")
local interval = option("interval", 0, "print and reset after this many seconds; 0 prints once")
local by_process = option("process", false, "count by process, not by system call")
local latency = option("latency", false, "also add up the time spent in the calls, and sort by it")
local failures = option("failures", false, "count only the calls that fail")
local errno = option("errno", nil, "count only the calls that fail with this error, by name or number")
local pattern = option("syscall", "*", "count only the calls with this name, which may have wildcards")

local wanted = errno and (tonumber(errno) or linux.errno[errno:upper()])
if errno and not wanted then
  io.stderr:write("syscount: there is no error named ", errno, "\n")
  exit(2)
end

local calls = latency and stats() or count()

local function key()
  return by_process and { pid = pid(), comm = comm() } or func()
end

---@param ret integer
local function is_counted(ret)
  if wanted then return ret == -wanted end
  return not failures or (ret < 0 and ret >= -4095)
end

if latency then
  span("syscall:" .. pattern, function(_, ret, ns)
    if is_counted(ret) then calls[key()]:add(ns) end
  end)
elseif failures or wanted then
  probe("sysret:" .. pattern, function(_, ret)
    if is_counted(ret) then calls[key()]:add() end
  end)
else
  probe("syscall:" .. pattern, function() calls[key()]:add() end)
end

local function report()
  if interval > 0 then print(os.date("\n[%H:%M:%S]")) end
  printf("%-24s %10s%s\n", by_process and "PID     COMM" or "SYSCALL", "COUNT", latency and "        TIME(us)" or "")
  for _, row in ipairs(rows(drain(calls), { top = top > 0 and top or nil, by = latency and "sum" or nil })) do
    local name = by_process and string.format("%-7d %s", row.key.pid, row.key.comm) or row.key
    if latency then
      printf("%-24s %10d %15.3f\n", name, row.value.count, row.value.sum / 1000)
    else
      printf("%-24s %10d\n", name, row.value)
    end
  end
end

if interval > 0 then every(interval, report) else on_exit(report) end
