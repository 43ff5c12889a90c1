--- Add up the time that threads wait for the kernel's locks, by the place that asked for the lock.
---
--- It covers mutexes, semaphores and spinning locks. Locks that are free cost nothing to trace, and are not
--- counted. lockslower --kernel also shows how long locks are held.
---
---   gtr run klockstat -d 10
---   gtr run klockstat --stacks --save locks.svg -- make -j8
---
--- @area Any function
local locks, tool = require("locks"), require("tool")

local SPIN, READ, WRITE, RT, PERCPU, MUTEX = 1, 2, 4, 8, 16, 32
local KINDS = {
  [0] = "semaphore", [MUTEX] = "mutex", [MUTEX | SPIN] = "mutex", [SPIN] = "spinlock", [RT] = "rt_mutex",
  [READ] = "rwsem:read", [WRITE] = "rwsem:write", [SPIN | READ] = "rwlock:read", [SPIN | WRITE] = "rwlock:write",
  [RT | READ] = "rt:read", [RT | WRITE] = "rt:write",
  [PERCPU | READ] = "percpu:read", [PERCPU | WRITE] = "percpu:write",
}

local min_ns, with_stacks = tool.min_ns(0), option("stacks", false, "add the stack of each place's longest wait")
local waiting, wait_ns = map(), stats()

-- While a thread waits for one lock it may wait for another: the first one's own spinlock, or one in an interrupt.
local function waiter(args) return { task(), args.lock } end

probe(tool.first_site("rawtracepoint:contention_begin"), function(args)
  -- A wait for a mutex begins anew each time that it changes between spinning and sleeping.
  if not waiting[waiter(args)] then waiting[waiter(args)] = { since = now(), flags = args.flags } end
end, { scope = "target" })

probe("rawtracepoint:contention_end", function(args)
  local wait = waiting[waiter(args)]
  if not wait then return end
  waiting[waiter(args)] = nil
  local ns = now() - wait.since
  if ns >= min_ns then wait_ns[{ kind = KINDS[wait.flags] or "other", stack = kstack(24) }]:add(ns) end
end, { scope = "target" })

locks.report(with_stacks, function()
  local times = {}
  for _, row in ipairs(rows(drain(wait_ns), { containers = true })) do
    local key, ns = row.key, row.value
    table.insert(times, {
      container = row.container,
      was = "waited", kind = key.kind, stack = key.stack, count = ns.count, sum = ns.sum, max = ns.max,
    })
  end
  return times
end)
