--- Show the stack each time that a thread waits for or holds a mutex for a long time.
---
---   gtr run lockslower --min 5 -- ./server
---   gtr run lockslower --kernel --save locks.svg -d 10
---
--- @area Any function
local report, tool, units = require("report"), require("tool"), require("units")

local min_ns, libc = tool.min_ns(1), tool.library("libc")
local lock, unlock = libc .. "pthread_mutex_lock", libc .. "pthread_mutex_unlock"
if option("kernel", false, "trace the kernel's mutexes instead of pthread mutexes") then
  lock, unlock = tool.first_site("kprobe:mutex_lock"), "kprobe:mutex_unlock"
end
local locked = lock:gsub("probe:", "retprobe:", 1)

local show = report.records("slow_lock", {
  { "TID", -7, "tid" }, report.COMM, { "WAS", -6, "was" }, { "TIME(ms)", 10, "ns", units.ms }, { "LOCK", 0, "lock" },
})

local function on_sample(s)
  show{ tid = s.tid, comm = s.comm, was = s.data.was, ns = s.data.ns, lock = s.data.lock, stack = s.stack }
  if not output.is_json() then report.stack(s.stack) end
end

-- For each thread and lock, the time at which the thread began to wait for it. Once the thread has
-- the lock, the time at which it got it.
local since = map()

local function advance(args, was, next_start)
  local key = { task(), cast("void *", args[1]) }
  local ns = now() - (since[key] or now())
  since[key] = next_start
  return was ~= nil and ns >= min_ns and { was = was, ns = ns, lock = key[2] }
end

probe(lock, function(args) advance(args, nil, now()) end)
sample(locked, { stacks = true, on = on_sample, filter = function(args) return advance(args, "waited", now()) end })
sample(unlock, { stacks = true, on = on_sample, filter = function(args) return advance(args, "held", nil) end })
