--- Show each system call, signal and exit, as strace does, without stopping the program.
---
---   gtr run trace -- ls
---   gtr run trace -p 181 --paths       in which calls a process is stuck, and on which files
---   gtr run trace --syscall 'open*,connect' --failed -p 181
---   gtr run trace --summary -- make
---   gtr run trace --event tracepoint:sched:sched_switch -- sleep 0.1
---
--- @area System calls
local tool = require("tool")

local has_result, min_ns = tool.failure_filter(), tool.min_ns(0)
local names = option("syscall", "*", "show only these calls: names with wildcards, separated by commas")
local others = option("event", "", "show these sites too, separated by commas")
local paths = option("paths", false, "show what each descriptor refers to")
local stacks = option("stacks", false, "show the user stack of each call")
local bytes = option("bytes", 32, "show this much of the data in each buffer", "bytes")
local summary = option("summary", false, "show no calls, but the count, errors and time of each kind at the end")

bytes = tool.whole("bytes", bytes, 0, 4096)
if names:find("[%%!]") or not names:find("[^,]") then
  tool.usage("--syscall takes names with wildcards, such as 'open*,read', and neither classes nor negation")
end

local sites = {}
for name in names:gmatch("[^,]+") do table.insert(sites, "syscall:" .. name) end

for other in others:gmatch("[^,]+") do
  local fired = event(other)
  probe(other, function(args) fired:emit(args) end, { scope = "target" })
end

-- A call has no duration if its entry was not seen: it began before the trace did, or seccomp refused it.
local function is_wanted(ret, ns) return has_result(ret) and (not ns or ns >= min_ns) end

if summary then
  local times, errors = stats { name = "ns" }, count { name = "errors" }
  span(sites, function(_, ret, ns)
    if not is_wanted(ret, ns) or not ns and min_ns > 0 then return end
    times[func()]:add(ns or 0)
    if ret < 0 and ret >= -4095 then errors[func()]:add() end
  end, { unpaired = true })

  local show = require("report").records("summary", {
    { "TIME%", 6, "percent", function(percent) return ("%.2f"):format(percent) end },
    { "SECONDS", 12, "ns", function(ns) return ("%.6f"):format(ns / 1e9) end },
    { "US/CALL", 10, function(row) return row.ns // math.max(row.calls, 1) // 1000 end },
    { "CALLS", 10, "calls" }, { "ERRORS", 10, "errors" }, { "SYSCALL", 0, "syscall" },
  })
  on_exit(function()
    local all, failures = rows(times, { by = "sum", containers = true }), {}
    local function name_of(row) return ("%s %s"):format(row.container, row.key) end
    for _, row in ipairs(rows(errors, { containers = true })) do failures[name_of(row)] = row.value end
    local total = { syscall = "total", percent = 100, ns = 0, calls = 0, errors = 0 }
    for _, row in ipairs(all) do total.ns = total.ns + row.value.sum end
    for _, row in ipairs(all) do
      local ns, calls, failed = row.value.sum, row.value.count, failures[name_of(row)] or 0
      total.calls, total.errors = total.calls + calls, total.errors + failed
      local percent = 100 * ns / math.max(total.ns, 1)
      show { container = row.container, syscall = row.key, percent = percent, ns = ns, calls = calls, errors = failed }
    end
    if #all > 0 then show(total) end
  end)
  return
end

---------------------------------------------------------------------------------------------------------------- Probes

local returns, signals, exits = event("return"), event("signal"), event("exit")

-- Each thread's call waits here from its entry to its return. Host code looks here for calls that block.
local waiting = map { name = "waiting" }
local entry_size = paths and 1536 or 512
local filtered = min_ns > 0 or not has_result(0)
local has_seccomp = kernel.has_field("struct task_struct", "seccomp.mode")

local SIGKILL = 9

-- A thread that is being killed leaves its call with an error that the program never sees.
local function is_killed() return task().pending.signal.sig[0] & (1 << (SIGKILL - 1)) ~= 0 end

local by_container = output.by_container()

local function enter()
  local call = syscall.capture(entry_size, bytes, paths)
  waiting[tid()] = {
    time = now(), call = call, stack = stacks and ustack() or nil, container = by_container and container() or nil,
  }
  return tid() -- a thread that calls exec takes the id of its process's main thread
end

span(sites, function(_, ret, ns, caller)
  if caller and ret < 0 and is_killed() then return end
  local entry = caller and waiting[caller]
  if caller then waiting[caller] = nil end
  if not is_wanted(ret, ns) then return end
  returns:emit{
    comm = comm(), call = syscall.capture(nil, bytes, paths), entry = entry and entry.call, ret = ret, ns = ns,
    confined = has_seccomp and not ns and ret ~= 0 and task().seccomp.mode ~= 0,
    stack = stacks and (entry and entry.stack or ustack()) or nil,
  }
end, { unpaired = true, enter = enter })

probe("rawtracepoint:sched_process_exit", function()
  local entry = waiting[tid()]
  waiting[tid()] = nil
  if filtered then return end
  local stack = stacks and entry and entry.stack or nil
  exits:emit{ comm = comm(), status = task().exit_code, call = entry and entry.call, stack = stack }
end)

if not filtered then
  local SIGINFO_SIZE, SI_USER, SI_KERNEL = 48, 0, 0x80
  local QUEUED, IGNORED, GROUP_EXIT = 0, 1, 4

  -- In place of a pointer to a siginfo, 0 says that the current process is the sender, and 1 that the kernel is.
  local function send(to, signal, info)
    local address = cast("unsigned long", info)
    if signal == SIGKILL then return end -- it is never delivered, and the exit shows it
    charge_to(container(to))
    signals:emit{
      pid = pid(to), tid = tid(to), comm = comm(to), signal = signal,
      info = address ~= 0 and address ~= 1 and buf(info, SIGINFO_SIZE) or nil,
      code = address == 0 and SI_USER or SI_KERNEL, sender = pid(), uid = uid(),
    }
  end

  probe("rawtracepoint:signal_deliver", function(args) send(task(), args.sig, args.info) end, { scope = "target" })

  -- The kernel delivers no signal that is ignored, and none that kills at once. Those are shown when they are sent.
  probe("rawtracepoint:signal_generate", function(args)
    local to = args.task
    if not traced(to) then return end
    local ending = to.signal.flags & GROUP_EXIT ~= 0
    local kills = ending and args.result == QUEUED and to.signal.group_exit_code == args.sig
    if kills or not ending and args.result == IGNORED then send(to, args.sig, args.info) end
  end, { scope = "system" })
end

-- A thread that is stopped when the trace begins would otherwise seem to be blocked in the call that it will resume.
local stops = event("stopped")

probe("iter:task", function(args)
  local STOPPED, TRACED, STOP_SIGNAL = 4, 8, 0xffff
  local state = args.task.__state
  if state & (STOPPED | TRACED) == 0 then return end
  stops:emit{ comm = comm(), signal = state & STOPPED ~= 0 and args.task.jobctl & STOP_SIGNAL or nil }
end)

---------------------------------------------------------------------------------------------------------------- Output

local json = output.is_json() and require("json")

local function show_stack(stack)
  if stack then require("report").stack(stack) end
end

--- Prints a line about the thread of an event.
local function show_line(e, text)
  if by_container then printf("%-20s ", e.container or "-") end
  printf("%-7d %s\n", e.tid, text)
end

--- Writes an event as JSON, with some of its fields.
local function write(name, fields, e)
  fields.container = e.container
  output.record(name, fields, e)
end

local function decode(call, entry)
  local fields = syscall.decode(call, entry)
  for i = 1, fields.count do fields.args[i] = fields.args[i] or json.null end
  return fields
end

--- Writes a call as JSON. `e` is the event at which the call has ended.
local function write_call(e, entry, refused)
  local fields = decode(e.call, entry)
  fields.comm, fields.ret, fields.ns = e.comm, e.ret or json.null, e.ns or json.null
  fields.stack, fields.refused, fields.container = e.stack, refused or nil, e.container
  local site = e.ret and e.site or "syscall:" .. fields.name
  output.record("syscall", fields, { time = e.time, cpu = e.cpu, pid = e.pid, tid = e.tid, site = site })
end

local function show_unfinished(tid, call, stack, container)
  if json then
    local fields = decode(call)
    fields.tid, fields.stack, fields.container = tid, stack, container
    return output.record("unfinished", fields)
  end
  show_line({ tid = tid, container = container }, syscall.format(call) .. " <unfinished ...>")
  show_stack(stack)
end

local function is_named(name)
  for pattern in names:gsub("%*", ".*"):gsub("%?", "."):gmatch("[^,]+") do
    if name:find("^" .. pattern .. "$") then return true end
  end
end

local function in_order(threads)
  local tids = {}
  for tid in pairs(threads) do table.insert(tids, tid) end
  table.sort(tids)
  return ipairs(tids)
end

-- This has the threads that are older than the trace, each with the call that it was asleep in, or false.
local older = {}

on_start(function()
  older = syscall.in_progress(bytes, paths)
  for _, tid in in_order(older) do
    local call = older[tid]
    if call and has_result(0) and not waiting[tid] and is_named(syscall.decode(call).name) then
      show_unfinished(tid, call)
    end
  end
end)

local function show_return(e)
  local entry, refused = e.entry, false
  if not e.ns then
    local is_older = older[e.tid] ~= nil
    entry, refused, older[e.tid] = older[e.tid], e.confined and not is_older, nil
    if min_ns > 0 and not is_older then return end
  end
  if json then return write_call(e, entry, refused) end
  local note = e.ns and (" <%.6f>"):format(e.ns / 1e9) or refused and " <refused by seccomp>" or ""
  show_line(e, syscall.format(e.call, entry) .. note)
  show_stack(e.stack)
end

if json or by_container then returns:on(show_return) else syscall.print(returns, show_return) end

signals:on(function(e)
  local name = syscall.signal(e.signal)
  local info = syscall.siginfo(e.info or string.pack("<i4 i4 i4 xxxx i4 I4", e.signal, 0, e.code, e.sender, e.uid))
  if json then return write("signal", { comm = e.comm, signal = e.signal, name = name, info = info }, e) end
  show_line(e, ("--- %s %s ---"):format(name, info))
end)

stops:on(function(e)
  local name = e.signal and syscall.signal(e.signal)
  if json then return write("stopped", { comm = e.comm, signal = e.signal, name = name }, e) end
  show_line(e, ("--- stopped by %s ---"):format(name or "a debugger"))
end)

exits:on(function(e)
  local status, signal, core = e.status >> 8 & 0xff, e.status & 0x7f, e.status & 0x80 ~= 0
  older[e.tid] = nil
  if json then
    if e.call then write_call(e) end
    if signal == 0 then return write("exit", { comm = e.comm, status = status }, e) end
    return write("exit", { comm = e.comm, signal = signal, name = syscall.signal(signal), core = core }, e)
  end
  if e.call then show_line(e, syscall.format(e.call) .. " = ?") end
  show_stack(e.stack)
  local how = signal == 0 and "exited with " .. status or "killed by " .. syscall.signal(signal)
  show_line(e, ("+++ %s%s +++"):format(how, core and " (core dumped)" or ""))
end)

-- `shown` has, by thread, when the call began that was last shown as unfinished.
local shown = {}

--- Shows the calls that began before a time, and are still under way.
local function show_blocked(before)
  local blocked, still_shown = {}, {}
  for tid, entry in pairs(waiting) do
    if entry.time <= math.min(before, now() - min_ns) then
      still_shown[tid] = entry.time
      if shown[tid] ~= entry.time then blocked[tid] = entry end
    end
  end
  for _, tid in in_order(blocked) do
    local entry = blocked[tid]
    show_unfinished(tid, entry.call, entry.stack, entry.container)
  end
  shown = still_shown
end

-- Newer events may still wait to be printed, but those from before the last check do not. So a call that began before
-- then comes after all its thread's earlier calls.
if has_result(0) then
  local last_check = 0
  every(0.1, function()
    show_blocked(last_check)
    last_check = now()
  end)
  on_exit(function() show_blocked(now()) end)
end
