--- Show each program that is started, with its arguments.
---
---   gtr run execsnoop -- make
---   gtr run execsnoop --failed
---
--- @area Processes
local report, tool, units = require("report"), require("tool"), require("units")

local has_name = tool.name_filter()
local failed = option("failed", false, "show the execs that fail instead of those that succeed")
local paths = option("paths", false, "show each program's file, as --failed does") or failed

local columns = { report.PID, { "PPID", -7, "ppid" }, report.COMM, { "RESULT", -7, "ret", units.result } }
if paths then table.insert(columns, { "FILE", -24, "file" }) end
table.insert(columns, { "ARGS", 0, "args" })
local execs = report.events("exec", columns)

local LONGEST = 4096

local function show(ret, file, words)
  if has_name() then execs:emit{ ppid = ppid(), comm = comm(), ret = ret, args = words, file = file } end
end

if failed then
  -- The arguments are read at the return, by when the kernel has touched their pages. They are still there after an
  -- exec that failed, and the casts tell the compiler so.
  span({ "syscall:execve", "syscall:execveat" }, function(args, ret)
    if ret >= 0 then return end
    local file = str(cast("long", args.filename), LONGEST)
    show(ret, file, argv(cast("long", args.argv), LONGEST) or file)
  end, { unpaired = true })
else
  -- Every exec that succeeds passes here, also one that the kernel starts by itself.
  probe("rawtracepoint:sched_process_exec", function(args)
    local words, program = argv(nil, LONGEST), args.bprm
    -- For a script, the kernel has put the interpreter in front.
    local script = program.interp ~= program.filename and str(program.filename)
    local start = words and script and words:find(" " .. script, 1, true)
    show(0, str(program.filename, LONGEST), words and start and words:sub(start + 1) or words)
  end)
end
