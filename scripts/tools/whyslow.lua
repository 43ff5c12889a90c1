--- Show where each slow call's time went: running, waiting for a CPU, or blocked.
---
--- For running it gives the hottest stacks; for waiting, who had the CPU; and for blocked, the stack and who
--- woke it. The three parts add up to the call's time.
---
---   gtr run whyslow uprobe:./server:handle --min 50 -p 181
---   gtr run whyslow syscall:fsync --min 10 --kernel-stacks
---   gtr run whyslow sysret:accept4 --to syscall:close --min 200 -- ./server
---
--- @area Any function
local escape, json, slowcalls = require("gtr.columns").escape, require("json"), require("slowcalls")
local tasks, tool, units = require("tasks"), require("tool"), require("units")

local min_ns, to, top = tool.min_ns(10), tool.end_site(), tool.top(3, "causes of each part")
local frequency = tool.whole("frequency", option("frequency", 999, "sample a running call this often a second"), 1)
local stack_key = tasks.stack_key()
local sites = tool.sites()
local events, list_unfinished, quick = slowcalls.trace(sites, {
  to = to, min_ns = min_ns, frequency = frequency, stack_key = stack_key,
})

-- The causes of each part of the call whose events are arriving, by a text that identifies them.
local causes, sleep, waker, park
local function reset() causes, sleep, waker, park = { running = {}, waiting = {}, blocked = {} }, "", nil, "" end
reset()

-- A stack's text has a line for each frame. These are the two kinds of stack, as one.
local function stack_text(e) return ("%s\n%s"):format(e.kstack or "", e.ustack or "") end

local function frames(text)
  local list = json.array()
  for frame in text:gmatch("[^\n]+") do list[#list + 1] = frame end
  return list
end

-- Samples in the same functions belong together, whichever of their instructions they hit. Where the innermost function
-- has no name, only its file is left.
local function functions_of(stack)
  local names = {}
  for i, frame in ipairs(stack and stack:frames() or {}) do names[i] = frame.name end
  names[1] = names[1] and names[1]:gsub("%+0x%x+$", "")
  return table.concat(names, "\n")
end

events.sample:on(function(e)
  local stack = stack_text{ kstack = functions_of(e.kstack), ustack = functions_of(e.ustack) }
  local cause = causes.running[stack] or { samples = 0, stack = frames(stack) }
  causes.running[stack], cause.samples = cause, cause.samples + 1
end)

events.turn:on(function(e)
  local is_idle = e.tid == 0 and e.comm:startswith("swapper/")
  local key = is_idle and "idle" or e.tid .. " " .. e.comm
  local cause = causes.waiting[key] or is_idle and { ns = 0, comm = "[idle]" }
    or { ns = 0, comm = e.comm, pid = e.pid, tid = e.tid }
  causes.waiting[key], cause.ns = cause, cause.ns + e.ns
end)

local function waker_of(e)
  -- The frames beyond an interrupt's entry are those of whatever it interrupted.
  local stack = stack_text(e)
  if e.comm == "[interrupt]" then
    local handler = stack:match("^.-\nasm_[^\n]*") or stack:match("^.-\nel%d%a_64_irq%+[^\n]*")
    return { comm = e.comm, stack = handler or stack }
  end
  -- On some x86-64 kernels only the stack shows an interrupt.
  local handler = stack:match("^.-\nasm_sysvec_[^\n]*") or stack:match("^.-\nasm_common_interrupt[^\n]*")
  if handler then return { comm = "[interrupt]", stack = handler } end
  return { comm = e.comm, pid = e.pid, tid = e.tid, stack = stack }
end

-- Wake-ups by several threads of one process count together, if they have the same stack.
local function add_block(ns, stack, by)
  local key = by and ("%s\0%s\0%s\0%s"):format(stack, by.comm, by.pid, by.stack) or stack
  local cause = causes.blocked[key]
  if not cause then
    cause = { ns = 0, count = 0, stack = frames(stack), waker = by }
    if by then by.stack = frames(by.stack) end
  elseif by and by.tid ~= cause.waker.tid then
    cause.waker.tid = nil
  end
  causes.blocked[key], cause.ns, cause.count = cause, cause.ns + ns, cause.count + 1
end

events.sleep:on(function(e) sleep = stack_text(e) end)
events.waking:on(function(e) waker = waker_of(e) end)
events.unblocked:on(function(e)
  add_block(e.ns, sleep, waker)
  sleep, waker = "", nil
end)
events.park:on(function(e) park = stack_text(e) end)
events.unparked:on(function(e)
  add_block(e.ns, park, e.waker and waker_of(e.waker))
  park = ""
end)

local function longest_first(set)
  local list = json.array()
  for _, cause in pairs(set) do list[#list + 1] = cause end
  table.sort(list, function(a, b) return a.ns > b.ns end)
  return list
end

local function explain(e)
  local waiting = e.waiting + e.queued
  local running, samples = e.ns - waiting - e.blocked, 0
  for _, cause in pairs(causes.running) do samples = samples + cause.samples end
  for _, cause in pairs(causes.running) do cause.ns = math.floor(running * (cause.samples / samples)) end
  if e.queued > 0 then causes.waiting.go = { ns = e.queued, comm = "[Go's run queue]" } end
  return {
    comm = e.comm, func = to and table.concat(sites, ", ") .. " to " .. to or e.func, ns = e.ns,
    running = { ns = running, causes = longest_first(causes.running) },
    waiting = { ns = waiting, causes = longest_first(causes.waiting) },
    blocked = { ns = e.blocked, causes = longest_first(causes.blocked) },
  }
end

local function name_of(t)
  if not t.pid then return escape(t.comm) end
  return ("%s (pid %d, %s)"):format(escape(t.comm), t.pid, t.tid and "tid " .. t.tid or "several threads")
end

-- Tenths of a second would be too coarse to see that the parts add up.
local function time_text(ns) return ns < 1e9 and units.time(ns) or ("%.3fs"):format(ns / 1e9) end

local function counted(n, noun) return ("%d %s%s"):format(n, noun, n == 1 and "" or "s") end

-- A stack is empty if it was left out: an interrupt has no user stack, and user code has no kernel stack.
local function show_stack(title, stack)
  printf("%s%s\n", title, #stack > 0 and " at" or "")
  for _, frame in ipairs(stack) do printf("%16s%s\n", "", frame) end
end

local function show_part(title, part, whole, show_cause)
  printf("%9s  %s (%.0f%%)\n", time_text(part.ns), title, 100 * part.ns / math.max(whole, 1))
  local rest = part.ns
  for i, cause in ipairs(part.causes) do
    if top > 0 and i > top then break end
    printf("%12s  ", time_text(cause.ns))
    show_cause(cause)
    rest = rest - cause.ns
  end
  if rest < part.ns and rest * 100 > part.ns then printf("%12s  others\n", time_text(rest)) end
end

local function show(call, e)
  print()
  printf("%s took %s in %s\n", call.func, time_text(call.ns), name_of(e))
  show_part("running", call.running, call.ns, function(cause)
    show_stack(counted(cause.samples, "sample"), cause.stack)
  end)
  show_part("waiting for a CPU", call.waiting, call.ns, function(cause) printf("%s\n", name_of(cause)) end)
  show_part("blocked", call.blocked, call.ns, function(cause)
    show_stack(counted(cause.count, "time"), cause.stack)
    if cause.waker then show_stack(("%14swoken by %s"):format("", name_of(cause.waker)), cause.waker.stack) end
  end)
end

local saw_slow = false
events.done:on(function(e)
  local call = explain(e)
  saw_slow = true
  reset()
  if output.is_json() then output.record("slow_call", call, e) else show(call, e) end
end)

-- Without this, a call that hangs, a site that never fires and a --min that is too high would all look alike.
on_exit(function()
  local open, others = list_unfinished(), value(quick)
  if not saw_slow and others.count > 0 then
    io.stderr:write(("%s: of %s that returned, the slowest took %s, which is less than --min\n"):format(arg[0],
      counted(others.count, "call"), time_text(others.max)))
  elseif not saw_slow and #open == 0 then
    io.stderr:write(("%s: no call of %s has returned\n"):format(arg[0], table.concat(sites, ", ")))
  end
  if #open == 0 then return end
  local text = "%s: %s had not returned by the end; the oldest began %s before it, in %s\n"
  io.stderr:write(text:format(arg[0], counted(#open, "call"), time_text(open[1].ns), name_of(open[1])),
    "hint: if it hangs, gtr run offcputime shows where\n")
end)
