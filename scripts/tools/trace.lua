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

if bytes < 0 or bytes > 4096 or bytes % 1 ~= 0 then tool.usage("--bytes is a whole number from 0 to 4096") end
bytes = math.floor(bytes)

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
    local all, failures = rows(times, { by = "sum" }), drain(errors)
    local total = { syscall = "total", percent = 100, ns = 0, calls = 0, errors = 0 }
    for _, row in ipairs(all) do total.ns = total.ns + row.value.sum end
    for _, row in ipairs(all) do
      local ns, calls, failed = row.value.sum, row.value.count, failures[row.key] or 0
      total.calls, total.errors = total.calls + calls, total.errors + failed
      show { syscall = row.key, percent = 100 * ns / math.max(total.ns, 1), ns = ns, calls = calls, errors = failed }
    end
    if #all > 0 then show(total) end
  end)
  return
end

---------------------------------------------------------------------------------------------------------------- Probes

local entries, returns, signals, exits = event("entry"), event("return"), event("signal"), event("exit")

-- Each entry is sent to the host, which can then show a call that blocks. If a filter will drop most calls, the entry
-- waits in the kernel instead.
local filtered = min_ns > 0 or not has_result(0)
local waiting = filtered and map { name = "waiting" }
local has_seccomp = kernel.has_field("struct task_struct", "seccomp.mode")

local SIGKILL = 9

-- A thread that is being killed leaves its call with an error that the program never sees.
local function is_killed() return task().pending.signal.sig[0] & (1 << (SIGKILL - 1)) ~= 0 end

-- A thread that calls exec takes the id of its process's main thread, so the id at the entry is saved.
span(sites, function(_, ret, ns, saved)
  local caller = saved or tid()
  local entry = filtered and waiting[caller] or nil
  if filtered then waiting[caller] = nil end
  if not is_wanted(ret, ns) or ret < 0 and is_killed() then return end
  returns:emit{
    comm = comm(), caller = caller, ret = ret, ns = ns,
    call = syscall.capture(nil, bytes, paths), entry = entry and entry.call,
    confined = has_seccomp and not ns and ret ~= 0 and task().seccomp.mode ~= 0,
    stack = stacks and (filtered or not ns) and ustack() or nil,
  }
end, { unpaired = true, enter = function()
  if filtered then
    waiting[tid()] = { time = now(), call = syscall.capture(512, bytes, paths) }
  else
    entries:emit{ call = syscall.capture(nil, bytes, paths), stack = stacks and ustack() or nil }
  end
  return tid()
end })

probe("rawtracepoint:sched_process_exit", function()
  if filtered then waiting[tid()] = nil else exits:emit{ comm = comm(), status = task().exit_code } end
end)

if not filtered then
  local SIGINFO_SIZE, SI_USER, SI_KERNEL = 48, 0, 0x80
  local QUEUED, IGNORED, GROUP_EXIT = 0, 1, 4

  -- In place of a pointer to a siginfo, 0 says that the current process is the sender, and 1 that the kernel is.
  local function send(to, signal, info)
    local address = cast("unsigned long", info)
    if signal == SIGKILL then return end -- it is never delivered, and the exit shows it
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

---------------------------------------------------------------------------------------------------------------- Output

local json = output.is_json() and require("json")

local function show_stack(stack)
  if stack then require("report").stack(stack) end
end

local function decode(call, entry)
  local fields = syscall.decode(call, entry)
  for i = 1, fields.count do fields.args[i] = fields.args[i] or json.null end
  return fields
end

--- Writes a call as JSON. `e` is the event at which the call has ended.
local function write_call(e, call, entry, stack, refused)
  local fields = decode(call, entry)
  fields.comm, fields.ret, fields.ns = e.comm, e.ret or json.null, e.ns or json.null
  fields.stack, fields.refused = stack, refused or nil
  if not e.ret then e.site = "syscall:" .. fields.name end
  output.record("syscall", fields, e)
end

local function show_unfinished(tid, call, stack)
  if json then
    local fields = decode(call)
    fields.tid, fields.stack = tid, stack
    return output.record("unfinished", fields)
  end
  printf("%-7d %s <unfinished ...>\n", tid, syscall.format(call))
  show_stack(stack)
end

-- These have, by thread, the call that it is in, when that began, and from where. `since` is false once the call has
-- ended or been shown. `is_older` has the threads that were there before the trace, until their first return.
local entered, since, stack_of, is_older = {}, {}, {}, {}

local function is_named(name)
  for pattern in names:gsub("%*", ".*"):gsub("%?", "."):gmatch("[^,]+") do
    if name:find("^" .. pattern .. "$") then return true end
  end
end

on_start(function()
  for tid, call in pairs(syscall.in_progress(bytes, paths)) do
    is_older[tid] = true
    if call and has_result(0) and is_named(syscall.decode(call).name) then entered[tid], since[tid] = call, now() end
  end
end)

entries:on(function(e)
  local tid = e.tid
  entered[tid], since[tid] = e.call, e.time
  if stacks then stack_of[tid] = e.stack end
end)

--- Returns the entry and the stack of the call that a thread has left, and whether it began before the trace.
local function leave(tid)
  local entry, stack, older = entered[tid], stack_of[tid], is_older[tid]
  if entry then entered[tid], since[tid] = false, false end -- this is faster than removing the keys
  if stack or older then stack_of[tid], is_older[tid] = nil, nil end
  return entry, stack, older
end

local function forget(tid) entered[tid], since[tid], stack_of[tid], is_older[tid] = nil, nil, nil, nil end

returns:on(json and function(e)
  local entry, stack, older = leave(e.caller)
  if not e.ns and min_ns > 0 and not older then return end
  write_call(e, e.call, e.entry or entry, e.stack or stack, e.confined and not older)
end or function(e)
  local entry, stack, older = leave(e.caller)
  if e.ns then
    printf("%-7d %s <%.6f>\n", e.tid, syscall.format(e.call, e.entry or entry), e.ns / 1e9)
  elseif min_ns == 0 or older then
    local why = e.confined and not older and " <refused by seccomp>" or ""
    printf("%-7d %s%s\n", e.tid, syscall.format(e.call, entry), why)
  else
    return
  end
  if stacks then show_stack(e.stack or stack) end
end)

signals:on(function(e)
  local name = syscall.signal(e.signal)
  local info = syscall.siginfo(e.info or string.pack("<i4 i4 i4 xxxx i4 I4", e.signal, 0, e.code, e.sender, e.uid))
  if json then return output.record("signal", { comm = e.comm, signal = e.signal, name = name, info = info }, e) end
  printf("%-7d --- %s %s ---\n", e.tid, name, info)
end)

exits:on(function(e)
  local call, stack = leave(e.tid)
  forget(e.tid)
  local status, signal, core = e.status >> 8 & 0xff, e.status & 0x7f, e.status & 0x80 ~= 0
  if json then
    local site, fields = e.site, { comm = e.comm, status = status }
    if call then write_call(e, call, nil, stack) end
    if signal ~= 0 then fields = { comm = e.comm, signal = signal, name = syscall.signal(signal), core = core } end
    e.site = site
    return output.record("exit", fields, e)
  end
  if call then
    printf("%-7d %s = ?\n", e.tid, syscall.format(call))
    show_stack(stack)
  end
  local how = signal == 0 and "exited with " .. status or "killed by " .. syscall.signal(signal)
  printf("%-7d +++ %s%s +++\n", e.tid, how, core and " (core dumped)" or "")
end)

-- A call is shown as unfinished if it is under way at two checks in a row, or at the end. The time since its entry
-- would mislead, since its return may be among the events that still wait to be handled.
local at_last_check = {}

local function check(is_last)
  local blocked, under_way = {}, {}
  for tid, time in pairs(since) do
    if time and (is_last or at_last_check[tid] == time) then table.insert(blocked, tid) end
    under_way[tid] = time or nil
  end
  table.sort(blocked)
  for _, tid in ipairs(blocked) do
    since[tid] = false
    show_unfinished(tid, entered[tid], stack_of[tid])
  end
  at_last_check = under_way
end

every(0.1, check)
on_exit(function() check(true) end)

if min_ns > 0 and has_result(0) then
  local shown = {}
  every(0.1, function()
    local slow = {}
    for tid, entry in pairs(waiting) do
      if now() - entry.time >= math.max(min_ns, 1e8) then slow[tid] = entry.time end
      if slow[tid] and shown[tid] ~= entry.time then show_unfinished(tid, entry.call) end
    end
    shown = slow
  end)
end
