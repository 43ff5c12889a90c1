--- Show each system call, as strace does, without stopping the program.
---
---   gtr run trace -- ls
---   gtr run trace --syscall 'open*,connect' --failed -p 181
---   gtr run trace --event tracepoint:sched:sched_switch -- sleep 0.1
---
--- @area System calls
local syscalls, tool = require("syscalls"), require("tool")

local has_result, min_ns = tool.failure_filter(), tool.min_ns(0)
local names = option("syscall", "*", "show only these calls: names with wildcards, separated by commas")
local others = option("event", "", "show these sites too, separated by commas")

local sites = {}
for name in names:gmatch("[^,]+") do table.insert(sites, "syscall:" .. name) end

local calls = event("syscall")
local function is_exec() return func() == "execve" or func() == "execveat" end

local function show(args, values, ret, ns)
  calls:emit{ comm = comm(), name = func(), args = values, count = #args, ret = ret, ns = ns }
end

-- Arguments are read at the return, when their pages are in memory. The arguments of an exec are gone
-- by then, so those are read at the entry.
span(sites, function(args, ret, ns, at_entry)
  if has_result(ret) and ns >= min_ns then show(args, is_exec() and at_entry or syscalls.read(args, ret), ret, ns) end
end, { enter = function(args)
  if is_exec() then return syscalls.read(args) end
  if func():startswith("exit") and has_result(0) and min_ns == 0 then show(args, syscalls.read(args)) end
end })

for other in others:gmatch("[^,]+") do
  local fired = event(other)
  probe(other, function(args) fired:emit(args) end, { scope = "target" })
end

if not output.is_json() then
  calls:on(function(e)
    local took = e.ns and (" <%.6f>"):format(e.ns / 1e9) or ""
    printf("%-7d %s%s\n", e.tid, syscalls.format(e.name, e.args, e.count, e.ret), took)
  end)
end
