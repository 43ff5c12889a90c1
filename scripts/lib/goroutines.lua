--- Traces Go's scheduler, which moves goroutines on and off threads without the kernel's knowing.
local goroutines = {}

local G_REGISTER = kernel.arch == "arm64" and "x28" or "r14"
-- The functions that take a runnable goroutine off its thread: at a preemption, or when its system call returns late.
local YIELDS = { "goschedImpl", "goyield_m", "preemptPark", "exitsyscall0", "exitsyscallNoP" }

--- Tells whether a program is written in Go.
---@param file string
---@return boolean
function goroutines.is_go(file) return kernel.has_site("uprobe:" .. file .. ":runtime.gopark") end

--- Returns the Go programs among the files of some sites, and whether all the sites are in those.
---@param sites string[]
---@return string[] programs
---@return boolean all
function goroutines.programs(sites)
  local programs, is_go, all = {}, {}, true
  for _, name in ipairs(sites) do
    local file = name:match("^uprobe:([^:]+):") or name:match("^uretprobe:([^:]+):")
    if file and is_go[file] == nil then
      is_go[file] = goroutines.is_go(file)
      if is_go[file] then programs[#programs + 1] = file end
    end
    all = all and is_go[file] == true
  end
  return programs, all
end

---@class goroutines.Handlers Probe functions that get a goroutine's address, which identifies it in its process.
---@field park fun(g: integer)  it is about to block, and its stack is still the current one
---@field yield fun(g: integer) it leaves the current thread, and could go on running
---@field ready fun(g: integer) the current thread wakes it; this may come twice, or for one that is not parked
---@field run fun(g: integer)   the current thread starts to run it

--- Calls the handlers in the kernel as the goroutines of some Go programs change state.
---@param programs string[]
---@param on goroutines.Handlers
function goroutines.follow(programs, on)
  local function at(kind, names, fn)
    local sites = {}
    for _, file in ipairs(programs) do
      for _, name in ipairs(names) do sites[#sites + 1] = ("%s:%s:runtime.%s"):format(kind, file, name) end
    end
    -- The names differ between versions of Go, and the linker leaves out what a program cannot reach.
    probe(sites, fn, { optional = true })
  end
  local function with_first_argument(fn) return function(args) fn(cast("long", args[1])) end end

  at("uprobe", { "gopark" }, function() on.park(reg(G_REGISTER)) end)
  at("uprobe", YIELDS, with_first_argument(on.yield))
  at("uprobe", { "ready" }, with_first_argument(on.ready))
  at("uprobe", { "execute" }, with_first_argument(on.run))
  -- The network poller does not call ready. It pushes the goroutine on a list, whose first word is its head.
  at("uretprobe", { "netpollready" }, function(args) on.ready(cast("long *", args[1])[0]) end)
end

return goroutines
