--- Declares the options that many tools share, so that they have the same names in each tool.
local linux = require("linux")

local tool = {}

local SIGRTMIN, SIGRTMAX = 32, 64

--- Prints a message about a wrong command line, and ends the run with status 2.
---@param format string
---@param ... any
function tool.usage(format, ...)
  io.stderr:write(arg[0], ": ", format:format(...), "\n")
  exit(2)
end

--- Returns the first of the given sites that this kernel has. If it has none, ends the run with an error.
---@param ... string
---@return string
function tool.first_site(...)
  for _, candidate in ipairs { ... } do
    if kernel.has_site(candidate) then return candidate end
  end
  io.stderr:write(arg[0], ": needs ", table.concat({ ... }, " or "), ", which this kernel lacks; see gtr info\n")
  return exit(1)
end

local function full_site(name) return name:find(":", 1, true) and name or "kernel:" .. name end

--- Returns the sites that were given on the command line. A name without a colon means a kernel function.
---@return string[]
function tool.sites()
  if #arg == 0 then tool.usage("name a site, such as vfs_read, syscall:write or uprobe:libc:malloc") end
  local sites = {}
  for i, name in ipairs(arg) do sites[i] = full_site(name) end
  return sites
end

--- Declares --to, and returns the site that it names, if any.
---@return string?
function tool.end_site()
  local name = option("to", nil, "time from SITE to this site in the same thread, instead of to SITE's return")
  return name and full_site(name)
end

--- Returns an option's value as an integer. Ends the run if it is not a whole number within the bounds.
---@param name string
---@param number number
---@param least integer
---@param most? integer
---@return integer
function tool.whole(name, number, least, most)
  local integer = math.tointeger(number)
  if not integer or integer < least or most and integer > most then
    local range = most and ("from %d to %d"):format(least, most) or ("of at least %d"):format(least)
    tool.usage("--%s must be a whole number %s, not %s", name, range, number)
  end
  return integer
end

--- Declares an option that is a length of time, and returns it. Ends the run if it is negative.
---@param name string
---@param default number
---@param help string
---@param unit string
---@return number
function tool.duration(name, default, help, unit)
  local time = option(name, default, help, unit)
  if time < 0 then tool.usage("--%s must not be negative", name) end
  return time
end

--- Declares --top, and returns it. 0 stands for all.
---@param default integer
---@param what string what is shown, such as "rows"
---@return integer
function tool.top(default, what)
  return tool.whole("top", option("top", default, "show only this many " .. what .. "; 0 shows all"), 0)
end

--- Declares --min, and returns it in nanoseconds.
---@param default number milliseconds
---@param help? string
---@return integer
function tool.min_ns(default, help)
  help = help or "show only what takes at least this many milliseconds"
  return math.floor(tool.duration("min", default, help, "ms") * 1e6)
end

--- Declares --name, and returns a probe function that tells whether a task's command name matches it.
--- The default is the current task.
---@return fun(t?: any): boolean
function tool.name_filter()
  local name = option("name", nil, "show only the commands whose name contains this text")
  return function(...) return not name or comm(...):find(name, 1, true) ~= nil end
end

--- Declares --signal, and returns a probe function that tells whether to show the signal with a given number.
---@return fun(signal: integer): boolean
function tool.signal_filter()
  local name = option("signal", nil, "show only this signal, by name or number")
  local bare = name and name:upper():gsub("^SIG", "")
  local real_time = bare and bare:match("^RT_(%d+)$") or bare == "RTMIN" and 0
  local wanted = name and (tonumber(name) or real_time and SIGRTMIN + real_time or linux.signal["SIG" .. bare])
  if name and not (wanted and wanted >= 0 and wanted <= SIGRTMAX and wanted % 1 == 0) then
    tool.usage("there is no signal named %s", name)
  end
  return function(signal) return not wanted or signal == wanted end
end

--- Declares --failed, and returns a probe function that tells whether to show a system call with a given result.
---@return fun(ret: integer): boolean
function tool.failure_filter()
  local only_failed = option("failed", false, "show only the calls that fail")
  return function(ret) return not only_failed or ret < 0 end
end

--- Declares --ms, and returns the unit for a histogram of times: its name, and its length in nanoseconds.
---@return { name: string, ns: integer }
function tool.time_unit()
  if option("ms", false, "measure in milliseconds instead of microseconds") then
    return { name = "msecs", ns = 1000000 }
  end
  return { name = "usecs", ns = 1000 }
end

--- Declares --library, and returns the prefix "uprobe:FILE:", to which the caller appends a function's name.
---@param default string
---@return string
function tool.library(default)
  return "uprobe:" .. option("library", default, "the file to probe: a path, a program or a library") .. ":"
end

--- Ends the run with an error, because the file that `tool.library` gave does not have a function.
---@param prefix string the result of `tool.library`
---@param name string
function tool.lacking(prefix, name)
  local file = prefix:match("^uprobe:(.*):$")
  io.stderr:write(arg[0], ": there is no program or library ", file, " that has ", name, "; see --library\n")
  exit(1)
end

return tool
