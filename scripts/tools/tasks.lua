--- List the processes that are there now, as ps does.
---
--- The states are those of ps: R runs, S sleeps, D sleeps and takes no signal, I is an idle kernel thread,
--- T and t are stopped, and Z has ended.
---
---   gtr run tasks
---   gtr run tasks --threads --state D --stacks
---
--- @area Processes
local report, tool = require("report"), require("tool")

local has_name = tool.name_filter()
local threads = option("threads", false, "show each thread")
local states = option("state", nil, "show only the tasks in one of these states, such as RD")
local stacks = option("stacks", false, "show where in the kernel each task is")
local listed = report.events("task", {
  report.PID, { "TID", -7, "tid" }, { "PPID", -7, "ppid" }, { "UID", -6, "uid" }, { "S", -1, "state" },
  { "THREADS", 7, "threads" }, { "NICE", 4, "nice" }, { "VIRTUAL(KB)", 11, "virtual_kb" }, { "COMM", 0, "comm" },
})

-- The kernel reports the highest of these bits. A frozen task, and one that waits for a real-time lock, count as D.
local LETTERS, IDLE, FROZEN_OR_LOCKING, DEFAULT_PRIORITY = { "S", "D", "T", "t", "X", "Z", "P" }, 0x402, 0x9000, 120

local function state_of(t)
  local bits, letter = t.__state | t.exit_state, "R"
  for i, name in ipairs(LETTERS) do
    if bits >> (i - 1) & 1 == 1 then letter = name end
  end
  return bits & IDLE == IDLE and "I" or bits & FROZEN_OR_LOCKING ~= 0 and "D" or letter
end

local wanted = {}
for letter in (states or ""):gmatch("[^,]") do
  if not ("RI" .. table.concat(LETTERS)):find(letter, 1, true) then tool.usage("--state takes letters of RSDITtZ") end
  wanted[letter] = true
end

local page_kb = kernel.page_size() // 1024

probe("iter:task", function(args)
  local t, state = args.task, state_of(args.task)
  if not threads and pid() ~= tid() or states and not wanted[state] or not has_name(t) then return end
  listed:emit {
    tid = tid(), ppid = ppid(), uid = t.cred.euid.val, state = state, threads = t.signal.nr_threads,
    nice = t.static_prio - DEFAULT_PRIORITY, virtual_kb = t.mm and t.mm.total_vm * page_kb or 0,
    comm = comm(), stack = stacks and kstack() or nil,
  }
end)
