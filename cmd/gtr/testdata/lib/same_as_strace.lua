--- Compares two traces of one run, line by line for each thread: that of `gtr run trace`, and the files that
--- `strace -ff` wrote. gtr has traced strace too, so it has further threads, and some calls before the first exec.
---
---   gtr run same_as_strace.lua GTR_FILE STRACE_FILE.TID...

--- Each pair rewrites something that strace spells differently, or adds of its own.
local THEIRS = {
  { " +/%* .- %*/", "" }, { "%) += ", ") = " }, { "%(To be restarted.*", "" }, { "%(Interrupted by signal%)", "" },
  { "^rt_sigreturn%b()", "rt_sigreturn()" }, { "} => {.-}, 88", "}, 88" }, { "msg_namelen=%d+ => ", "msg_namelen=" },
  { "^(%-%-%- SIGSYS.*), si_arch=[%w_]+", "%1" },
  { "^syscall_(0x%x+)", function(n) return "syscall_" .. tonumber(n) end },
  { "data={u32=%d+, u64=(%d+)}", function(n) return ("data=%#x"):format(tonumber(n)) end },
  { "^clone%(child_stack=[%w]+, flags=([%w_|]+).*%)", "clone(%1)" }, { "%] => %[", " => " },
}

--- gtr shows an exec's arguments and a link's target in full, where strace takes them for data.
local function shortened(start, rest)
  return start .. rest:gsub('"([^"]*)"', function(text) return #text > 32 and '"' .. text:sub(1, 32) .. '"...' end)
end

--- The same as THEIRS, for gtr's lines.
local OURS = {
  { " <[%d.]+>$", "" }, { " <refused by seccomp>$", "" }, { "%(Interrupted by a signal%)", "" },
  { "^clone%(([%w_|]+).*%)", "clone(%1)" }, { '^(readlink.-", )(.*)', shortened }, { '^(execve.-", )(.*)', shortened },
}

local function rewritten(line, rules)
  for _, rule in ipairs(rules) do line = line:gsub(rule[1], rule[2]) end
  -- The two name flags in different orders.
  return (line:gsub("[%w_]+|[%w_|]+", function(flags)
    local names = {}
    for name in flags:gmatch("[^|]+") do table.insert(names, name) end
    table.sort(names)
    return table.concat(names, "|")
  end))
end

local ours = {}
for line in io.lines(arg[1]) do
  local tid, rest = line:match("^(%d+) +(.*)")
  ours[tid] = ours[tid] or {}
  if not rest:endswith("<unfinished ...>") then table.insert(ours[tid], rewritten(rest, OURS)) end
end

local lines, differences = 0, 0
for i = 2, #arg do
  local theirs, mine = {}, ours[arg[i]:match("%d+$")] or {}
  for line in io.lines(arg[i]) do table.insert(theirs, rewritten(line, THEIRS)) end
  local skipped = theirs[1]:startswith("execve(") and #mine - #theirs or 0
  for n = 1, math.max(#theirs, #mine - skipped) do
    lines = lines + 1
    if theirs[n] ~= mine[n + skipped] then
      differences = differences + 1
      printf("strace: %s\ngtr:    %s\n", theirs[n], mine[n + skipped])
    end
  end
end
printf("%d lines of %d threads, %d differences\n", lines, #arg - 1, differences)
exit(differences == 0 and lines > 0 and 0 or 1)
