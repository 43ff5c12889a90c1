--- Count system calls, and show the most frequent.
---
---   gtr run syscount -- make            the calls of a command
---   gtr run syscount -p 181 --latency   those of a process, with the time they took
---   gtr run syscount --errno ENOENT --process --interval 5
---
--- @area System calls
local linux, report, tool = require("linux"), require("report"), require("tool")

local by_process = option("process", false, "count by process, not by system call")
local latency = option("latency", false, "also add up the time spent in the calls, and sort by it")
local only_failed = option("failed", false, "count only the calls that fail")
local errno = option("errno", nil, "count only the calls that fail with this error, by name or number")
local pattern = option("syscall", "*", "count only the calls with this name, which may have wildcards")

local wanted = errno and (tonumber(errno) or linux.errno[errno:upper()])
if errno and not wanted then tool.usage("there is no error named %s", errno) end

local calls = latency and stats{ name = "ns" } or count{ name = "calls" }

local function add(ret, ...)
  if wanted and ret ~= -wanted or only_failed and (ret >= 0 or ret < -4095) then return end
  calls[by_process and { pid = pid(), comm = comm() } or { syscall = func() }]:add(...)
end

-- A call that seccomp refuses has no entry, and nor has one that began before the trace. Those count at their returns.
local sites = "syscall:" .. pattern
if latency then
  span(sites, function(_, ret, ns) add(ret, ns or 0) end, { unpaired = true })
elseif only_failed or wanted then
  probe("sysret:" .. pattern, function(_, ret) add(ret) end)
else
  local function enter()
    add()
    return true
  end
  span(sites, function(_, _, _, counted) if not counted then add() end end, { unpaired = true, enter = enter })
end

local columns = by_process and { report.PID, report.COMM } or { { "SYSCALL", -24, "syscall" } }
table.insert(columns, { "COUNT", 10, latency and "count" or "value" })
if latency then table.insert(columns, { "TIME(us)", 15, function(row) return ("%.3f"):format(row.sum / 1000) end }) end
report.top(calls, columns, { interval = 0, top = 0, by = latency and "sum" or nil })
