--- Adds up the time spent on locks by the place that asked for them.
local report, units = require("report"), require("units")

local locks = {}

-- The functions that implement locks, or only wrap them: in the kernel, in the C library, and in C++'s.
local LOCKING = {
  "^_*mutex_", "^_*ww_mutex_", "^_*rt_mutex_", "^_*rwsem_", "^_*down$", "^_*down_", "^_*up_read", "^_*up_write",
  "^_*percpu_down_", "^_raw_", "^do_raw_", "queued_spin_lock", "^queued_.*_lock",
  "^_*bpf_", "^_*traceiter_", "^trace_", "fprobe", "rethook", "retprobe", "ftrace", "return_to_handler",
  "^_*pthread_", "^_*GI_.*pthread_", "^_*mtx_", "^_*cnd_", "^_*gthread_", "^std::_*glibcxx_rwlock",
  "^std::[%w_:]*mutex", "^std::[%w_:]*_lock", "^std::[%w_:]*lock_guard", "^std::[%w_:]*condition_variable",
}

---@param frame table
local function is_locking(frame)
  -- Without debug symbols, the C library's inner functions have no names. With them, it sleeps in these.
  if frame.module ~= "vmlinux" then
    for _, part in ipairs { "lll_", "futex_", "syscall_cancel" } do
      if frame.name:find("^[_GI]*" .. part) or frame.name:find("^__internal_" .. part) then return true end
    end
  end
  if frame.name:find("^libc%.so[.%d]*%+") or frame.name:find("^libpthread.*%+") then return true end
  for _, pattern in ipairs(LOCKING) do
    if frame.name:find(pattern) then return true end
  end
  return false
end

--- Names the innermost place in a stack that is outside the code of locks.
---@param stack any
---@return string
function locks.call_site(stack)
  for _, frame in ipairs(stack:frames()) do
    if not is_locking(frame) then
      if frame.line then return ("%s (%s:%d)"):format(frame.name, frame.file:match("[^/]*$"), frame.line) end
      -- Only the stack's text has the offset in the function.
      for line in tostring(stack):gmatch("[^\n]+") do
        if line:startswith(frame.name .. "+0x") then return line end
      end
      return frame.name
    end
  end
  return "[unknown]"
end

---@class locks.Time
---@field was string    what the thread did with the lock, such as "waited"
---@field kind string   the kind of lock
---@field container? gtr.Container
---@field stack? any
---@field call_site? string what to show if there is no stack
---@field count integer how many times
---@field sum integer   the nanoseconds in all
---@field max integer   the nanoseconds of the longest time

--- Declares --top and --interval. At each interval, prints the totals for each call site, with the stack
--- of its longest time if `with_stacks` is set.
---@param with_stacks boolean
---@param take fun(): locks.Time[] returns the times since its last call
function locks.report(with_stacks, take)
  report.ranking("lock_site", {
    { "WAS", -7, "was" }, { "KIND", -14, "kind" }, { "COUNT", 8, "count" }, { "TOTAL", 9, "sum_ns", units.time },
    { "MAX", 9, "max_ns", units.time }, { "CALL SITE", 0, "call_site" },
  }, { interval = 0, by = "sum_ns" }, function()
    local by_name, totals = {}, {}
    for _, time in ipairs(take()) do
      local call_site = time.stack and locks.call_site(time.stack) or time.call_site
      local name = table.concat({ time.was, time.kind, call_site, tostring(time.container) }, "\0")
      if not by_name[name] then
        by_name[name] = { was = time.was, kind = time.kind, call_site = call_site, count = 0, sum_ns = 0, max_ns = 0 }
        by_name[name].container = time.container
        table.insert(totals, by_name[name])
      end
      local total = by_name[name]
      total.count, total.sum_ns = total.count + time.count, total.sum_ns + time.sum
      if time.max >= total.max_ns then total.max_ns, total.stack = time.max, with_stacks and time.stack or nil end
    end
    return totals
  end)
end

return locks
