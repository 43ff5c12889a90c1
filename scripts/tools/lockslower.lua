--- Add up the long waits for mutexes and read-write locks, and the long holds of them, by call site.
---
--- A wait belongs to the place that asked for the lock, and a hold to the place that released it. Each row has
--- the stack of its longest time. Threads that still wait when the run ends, or when they are killed, are shown too.
---
---   gtr run lockslower --min 5 -- ./server
---   gtr run lockslower --each -p 181
---   gtr run lockslower --kernel --save locks.svg -d 10
---
--- @area Any function
local linux, locks, report = require("linux"), require("locks"), require("report")
local tool, units = require("tool"), require("units")

local min_ns, libc = tool.min_ns(1), tool.library("libc")
local in_kernel = option("kernel", false, "trace the kernel's mutexes and rwsems instead of pthread locks")
local shows_each = option("each", false, "also show each wait and hold as it ends") or output.is_json()

local TAKERS = in_kernel and {
  "mutex_lock", "mutex_lock_interruptible", "mutex_lock_killable", "mutex_trylock",
  "down_read", "down_read_interruptible", "down_read_killable", "down_read_trylock",
  "down_write", "down_write_killable", "down_write_trylock",
} or {
  "pthread_mutex_lock", "pthread_mutex_trylock", "pthread_mutex_timedlock", "pthread_mutex_clocklock",
  "pthread_rwlock_*rdlock", "pthread_rwlock_*wrlock",
}
local RELEASERS = in_kernel and { "mutex_unlock", "up_read", "up_write" }
  or { "pthread_mutex_unlock", "pthread_rwlock_unlock" }

local function kind_of_lock()
  if func():find("mutex", 1, true) then return "mutex" end
  if in_kernel then return func():startswith("down_read") and "rwsem:read" or "rwsem:write" end
  return func():endswith("rdlock") and "rwlock:read" or "rwlock:write"
end

-- The prefixes of the sites at a function's entry and at its return.
local entry, leave = libc, "uret" .. libc:sub(2)
if in_kernel then
  entry, leave = "kernel:", tool.first_site("fexit:mutex_lock", "kretprobe:mutex_lock"):match("^%a+:")
elseif not kernel.has_site(libc .. "pthread_mutex_lock") then
  tool.lacking(libc, "pthread_mutex_lock")
end

local function sites(prefix, names)
  local all = {}
  for i, name in ipairs(names) do all[i] = prefix .. name end
  return all
end

local show = shows_each and report.records("slow_lock", {
  { "TID", -7, "tid" }, report.COMM, { "WAS", -6, "was" }, { "TIME(ms)", 10, "ns", units.ms }, { "LOCK", 0, "lock" },
})

-- The times since the last report, by what they have in common.
local times = {}

local function on_sample(s)
  local was, kind, ns = s.data.was, s.data.kind, s.data.ns
  if show then
    show{
      container = s.container, tid = s.tid, comm = s.comm, was = was, ns = ns, lock = s.data.lock, stack = s.stack,
      kind = kind,
    }
    if not output.is_json() then report.stack(s.stack) end
  end
  local name = was .. kind .. tostring(s.container) .. tostring(s.stack)
  local time = times[name]
    or { container = s.container, was = was, kind = kind, stack = s.stack, count = 0, sum = 0, max = 0 }
  times[name], time.count, time.sum, time.max = time, time.count + 1, time.sum + ns, math.max(time.max, ns)
end

-- What each thread is waiting for, and the locks that it holds.
local asked, held = map(), map()

local function if_slow(was, kind, lock, since)
  local ns = now() - since
  return ns >= min_ns and { was = was, kind = kind, ns = ns, lock = lock }
end

local function succeeded(ret)
  if not in_kernel then return cast("int", ret) == 0 or cast("int", ret) == linux.errno.EOWNERDEAD end
  if func():endswith("trylock") then return cast("int", ret) ~= 0 end
  return not (func():endswith("interruptible") or func():endswith("killable")) or cast("int", ret) == 0
end

local function taken(_, ret)
  local wait = asked[task().pid]
  if not wait then return false end
  asked[task().pid] = nil
  if succeeded(ret) then
    -- A thread may take a recursive mutex, or a read lock, again. It holds it until the last release.
    local key = { task().pid, wait.lock }
    local hold = not in_kernel and held[key] or { kind = wait.kind, since = now(), depth = 0 }
    held[key] = { kind = hold.kind, since = hold.since, depth = hold.depth + 1 }
  end
  return if_slow("waited", wait.kind, wait.lock, wait.since)
end

local function released(lock)
  local key = { task().pid, cast("void *", lock) }
  local hold = held[key]
  if not hold then return false end
  held[key] = hold.depth > 1 and { kind = hold.kind, since = hold.since, depth = hold.depth - 1 } or nil
  return hold.depth == 1 and if_slow("held", hold.kind, key[2], hold.since)
end

local function sample_if(where, filter)
  sample(where, { stacks = true, on = on_sample, filter = filter, optional = true, may_not_return = true })
end

probe(sites(entry, TAKERS), function(args)
  asked[task().pid] = { kind = kind_of_lock(), lock = cast("void *", args[1]), since = now(), tid = tid() }
end, { optional = true })
sample_if(sites(leave, TAKERS), taken)
sample_if(sites(entry, RELEASERS), function(args) return released(args[1]) end)

if not in_kernel then
  -- A wait on a condition variable gives up its mutex, and takes it back before it returns.
  local lent = map()
  sample_if(entry .. "pthread_cond_*wait", function(args)
    lent[task().pid] = cast("long", args[2])
    return released(args[2])
  end)
  probe(leave .. "pthread_cond_*wait", function()
    local lock = lent[task().pid]
    if not lock then return end
    lent[task().pid], held[{ task().pid, cast("void *", lock) }] = nil, { kind = "mutex", since = now(), depth = 1 }
  end, { optional = true, may_not_return = true })
end

-- The stack at which each thread sleeps. `is_asked` says that this is the wait in `asked` that began at `since`.
-- Otherwise the thread was found asleep at `since`, and only its stack tells whether it waits for a lock.
local asleep = map()
local PF_SIGNALED = 0x400

local function is_killed() return task().flags & PF_SIGNALED ~= 0 end

-- A stack at each request for a lock would cost too much, and a killed thread has none left by the time it ends.
probe("rawtracepoint:sched_switch", function(args)
  if args.preempt or args.prev_state == 0 or is_killed() then return end
  local wait = asked[task().pid]
  if wait then
    asleep[task().pid] = { stack = in_kernel and kstack() or ustack(), since = wait.since, is_asked = true }
  elseif asleep[task().pid] then
    asleep[task().pid] = nil
  end
end, { scope = "target" })

-- This finds the waits that began before the run. The kernel leaves its own locking functions out of the stack of
-- a sleeping thread, so it cannot find those for the kernel's locks.
local sleepers = not in_kernel and probe("iter:task", function(args)
  local t = args.task
  if asked[t.pid] then return end
  local known = asleep[t.pid]
  if not t.mm or t.on_cpu ~= 0 or t.__state == 0 then
    asleep[t.pid] = nil
  elseif not known or known.is_asked then
    asleep[t.pid] = { stack = ustack(), since = now(), is_asked = false }
  end
end)

--- Returns the kind of lock that a stack's innermost frames wait for, if any.
local function kind_in(stack)
  local inner = tostring(stack):match("^" .. ("[^\n]*\n?"):rep(4))
  if inner:find("pthread_mutex_%a*lock") then return "mutex" end
  return inner:find("pthread_rwlock_%a*rdlock") and "rwlock:read"
    or inner:find("pthread_rwlock_%a*wrlock") and "rwlock:write"
end

-- The waits that never got their lock, since the last report.
local unfinished = {}

--- Takes a thread's entries in `asked` and `asleep`, either of which may be nil, and the time up to which it waited.
local function add_unfinished(wait, sleep, time)
  local stack = sleep and (wait and sleep.since == wait.since or not wait and not sleep.is_asked) and sleep.stack or nil
  local ns = time - (wait or sleep).since
  local kind = ns >= min_ns and (wait and wait.kind or stack and kind_in(stack))
  if not kind then return end
  local where = wait and ("thread %d, for lock %s"):format(wait.tid, wait.lock)
  table.insert(unfinished, {
    was = "waiting", kind = kind, stack = stack, call_site = where, count = 1, sum = ns, max = ns,
  })
end

local killed = event("killed")
killed:on(function(e) add_unfinished(e.wait, e.sleep, e.time) end)

probe("rawtracepoint:sched_process_exit", function()
  local wait, sleep = asked[task().pid], asleep[task().pid]
  asked[task().pid], asleep[task().pid] = nil, nil
  if is_killed() and (wait or sleep and not sleep.is_asked) then killed:emit{ wait = wait, sleep = sleep } end
end)

-- gtr says that a tool saw nothing unless one of its probes has counted something, and host code cannot count.
local has_found, found = map(), count()
local tally = probe("iter:task", function() if has_found[1] then found:add() end end)

locks.report(true, function()
  if sleepers then sleepers:run() end
  local waits = {}
  for thread, wait in pairs(asked) do
    waits[thread] = wait
    add_unfinished(wait, asleep[thread], now())
  end
  for thread, sleep in pairs(asleep) do
    if not waits[thread] then add_unfinished(nil, sleep, now()) end
  end
  if #unfinished > 0 then
    has_found[1] = true
    tally:run()
  end
  drain(found)
  local all = unfinished
  for _, time in pairs(times) do all[#all + 1] = time end
  times, unfinished = {}, {}
  return all
end)
