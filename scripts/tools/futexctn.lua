--- Add up the time that threads wait on each futex.
---
--- Contended locks wait there in most languages, and so do condition variables and idle thread pools.
--- A wait counts when it ends. offcputime also shows those that never do.
---
---   gtr run futexctn -p 181 -d 10
---   gtr run futexctn --stacks --save futexes.svg -- ./server
---
--- @area Any function
local linux, report, tool, units = require("linux"), require("report"), require("tool"), require("units")

-- The operations of futex that may wait, as bits: WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2.
local WAITING, OPERATION_MASK = 1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13, 0x7f
local min_ns, with_stacks = tool.min_ns(0), option("stacks", false, "add up by user stack too")
local wait_ns = stats()

local function waited(address, ret, ns)
  -- With any other error the thread never slept. EAGAIN says that the futex had already changed.
  local errno = linux.errno
  local slept = ret >= 0 or ret == -errno.ETIMEDOUT or ret == -errno.EINTR or ret <= -errno.ERESTARTSYS
  if not slept or ns < min_ns then return end
  local key = { pid = pid(), comm = comm(), futex = cast("void *", address) }
  if with_stacks then key.stack = ustack() end
  wait_ns[key]:add(ns)
end

span({ "syscall:futex", "syscall:futex_time64" }, function(args, ret, ns) waited(args.uaddr, ret, ns) end, {
  enter = function(args) return WAITING >> (args.op & OPERATION_MASK) & 1 ~= 0 end, optional = true,
})
span("syscall:futex_wait", function(args, ret, ns) waited(args.uaddr, ret, ns) end)
-- This call waits on several futexes, and returns the index of the one that woke it.
span("syscall:futex_waitv", function(args, ret, ns) waited(try(args.waiters[math.max(ret, 0)].uaddr), ret, ns) end)

report.top(wait_ns, {
  report.PID, report.COMM, { "FUTEX", -16, "futex" }, { "WAITS", 9, "count" }, { "TOTAL", 9, "sum", units.time },
  { "AVERAGE", 9, "avg", units.time }, { "MAX", 9, "max", units.time },
}, { interval = 0, by = "sum" })
