--- Count page faults by process, or by stack.
---
--- They are counted as getrusage counts them. That includes the faults that the kernel takes on a process's
--- behalf, as for mlock and MAP_POPULATE, and leaves out accesses that end in SIGSEGV.
---
---   gtr run faults -- ./server
---   gtr run faults --major --stacks --save faults.svg -p 181
---
--- @area Memory
local report, tasks = require("report"), require("tasks")

local major = option("major", false, "count only the faults that wait for a disk")
local by_stack = option("stacks", false, "count by user stack")
local faults = count()

local function faulted()
  faults[by_stack and { comm = comm(), ustack = ustack() } or { pid = pid(), comm = comm() }]:add()
end

if kernel.has_site("kernel:handle_mm_fault") then
  local results = kernel.constants("enum vm_fault_reason")
  local MAJOR, TRIED, UNFINISHED = results.VM_FAULT_MAJOR, kernel.enum("FAULT_FLAG_TRIED"), 0
  for name in ("RETRY OOM SIGBUS SIGSEGV HWPOISON HWPOISON_LARGE FALLBACK"):gmatch("%S+") do
    UNFINISHED = UNFINISHED | results["VM_FAULT_" .. name]
  end
  span("kernel:handle_mm_fault", function(args, ret)
    -- A fault that had to be tried again has waited, so the kernel takes it for a major one.
    if ret & UNFINISHED == 0 and (not major or ret & MAJOR ~= 0 or args.flags & TRIED ~= 0) then faulted() end
  end)
else
  -- These events miss the faults that the kernel takes on a process's behalf.
  probe({ "software:major-faults:1", not major and "software:minor-faults:1" or nil }, faulted)
end

if by_stack then tasks.report_stacks(faults) else report.summary(faults) end
