--- Chooses the functions that calltree probes: at the start those nearest to the root in the call graph, and later
--- those beneath the functions that turn out to run.
local known = require("calltree.known")

---@class calltree.Settings
---@field depth integer
---@field failed boolean       only failures are of interest
---@field into_kernel boolean  the kernel's functions beneath a user function's system calls are wanted
---@field libraries boolean
---@field skip string[]        patterns of names

---@class calltree.Step  a function, and how many levels beneath it are wanted
---@field fn gtr.Function
---@field left integer

---@class calltree.Edges
---@field callees gtr.Function[]
---@field pointers gtr.Call[]
---@field kinds table<gtr.Function, "call"|"tail">  how each callee is reached; "tail" if it ever is by a jump

---@class calltree.Plan
---@field settings calltree.Settings
---@field probed table<gtr.Function, boolean>
---@field since table<gtr.Function, integer>     the time from which the probes that were added later have fired
---@field count integer                          of those
---@field followed table<gtr.Function, integer>  the levels beneath each function that was asked for by name
---@field functions table<string, gtr.Function>  by site
---@field watched table<string, { fn: gtr.Function, tail: boolean }>  the probed calls by a pointer, by site
local Plan = {}
Plan.__index = Plan

--- Returns an empty plan.
---@param settings calltree.Settings
---@return calltree.Plan
function Plan.new(settings)
  return setmetatable({
    settings = settings, is_skipped = known.matcher(settings.skip), count = 0, slow_pointers = 0,
    probed = {}, since = {}, followed = {}, functions = {}, watched = {}, edges = {}, roles = {}, own = {},
    complete = {},
  }, Plan)
end

--- Notes a function that the user has asked for. No list of this module keeps it out, or makes a leaf of it.
---@param fn gtr.Function
---@param left integer how many levels beneath it are shown, however deep it is; -1 to go by its depth alone
function Plan:follow(fn, left)
  self.followed[fn] = math.max(left, self.followed[fn] or -1)
  self.own[fn.file or ""], self.own[known.runtime_of(fn) or ""] = true, true
end

--- Notes that a function has a probe.
---@param fn gtr.Function
function Plan:take(fn)
  self.probed[fn], self.functions[fn.site], self.count = true, fn, self.count + 1
end

--- Returns the function at a site that has fired.
---@param site string
---@return gtr.Function
function Plan:function_at(site)
  if not self.functions[site] then
    -- It is a system call. One that only 32-bit programs have, or that gtr does not know, has nothing beneath it.
    local exists, found = pcall(code.functions, site)
    self.functions[site] = exists and found[1] or { kind = "syscall", name = site:match("[^:]*$"), results = {} }
  end
  return self.functions[site]
end

---@param fn gtr.Function
---@return calltree.Edges
function Plan:edges_of(fn)
  local edges = self.edges[fn]
  if edges then return edges end
  edges = { callees = {}, pointers = {}, kinds = {} }
  local is_readable = fn.site and (fn.kind ~= "syscall" or self.settings.into_kernel)
  for _, call in ipairs(is_readable and code.calls(fn.site) or {}) do
    local callee = call.callee
    if callee then
      if not edges.kinds[callee] then table.insert(edges.callees, callee) end
      edges.kinds[callee] = call.tail and "tail" or edges.kinds[callee] or "call"
    else
      table.insert(edges.pointers, call)
    end
  end
  self.edges[fn] = edges
  return edges
end

---@param fn gtr.Function
local function judge(self, fn)
  local settings = self.settings
  if self.followed[fn] or fn.kind == "syscall" then return "inner" end
  if self.is_skipped(fn.name) then return "none" end
  if fn.kind == "kernel" then
    if not known.is_safe(fn) then return "none" end
    if settings.failed and not known.may_fail(fn) then return fn.results[1] and "minor" or "none" end
    return known.is_kernel_leaf(fn.name) and "leaf" or "inner"
  end
  if not settings.libraries and not self.own[fn.file] then return "none" end
  local runtime = known.runtime_of(fn)
  if runtime and known.is_string_function(fn.name) then return "none" end
  if fn.kind == "go" and fn.name:startswith("fmt.") then return "leaf" end
  return runtime and not self.own[runtime] and "leaf" or "inner"
end

--- Returns what to do with a function: "inner" to probe it and go on beneath it, "leaf" to stop there, "minor" for a
--- leaf that is probed only if there is room to spare, and "none" to leave it out.
---@param fn gtr.Function
---@return "inner"|"leaf"|"minor"|"none"
function Plan:role_of(fn)
  self.roles[fn] = self.roles[fn] or judge(self, fn)
  return self.roles[fn]
end

--- Returns the patterns to skip that have matched none of the functions that were met.
---@return string[]
function Plan:unused_skips()
  local unused = {}
  for _, pattern in ipairs(self.settings.skip) do
    local matches, is_used = known.matcher { pattern }, false
    for fn in pairs(self.roles) do is_used = is_used or matches(fn.name) end
    if not is_used then table.insert(unused, pattern) end
  end
  return unused
end

--- Returns whether a function could have a probe, and has none.
---@param fn gtr.Function
function Plan:lacks_probe(fn)
  return not self.probed[fn] and not fn.obstacle and fn.kind ~= "syscall" and self:role_of(fn) ~= "none"
end

--- Returns whether a function directly calls one that is of interest and has no probe.
---@param fn gtr.Function
function Plan:lacks_callee(fn)
  for _, callee in ipairs(self:edges_of(fn).callees) do
    if self:lacks_probe(callee) and self:role_of(callee) ~= "minor" then return true end
  end
  return false
end

--- Returns whether everything of interest that a function calls is probed.
---@param fn gtr.Function
function Plan:covers(fn)
  if self.complete[fn] or self:role_of(fn) ~= "inner" then return true end
  if self:lacks_callee(fn) then return false end
  for _, call in ipairs(self:edges_of(fn).pointers) do
    if not self.watched[call.site] then return false end
  end
  self.complete[fn] = true
  return true
end

--- Returns whether everything of interest that a function calls was probed when a call of it began.
---@param node calltree.Node
function Plan:covered(node)
  if not self:covers(node.fn) then return false end
  for _, callee in ipairs(self:role_of(node.fn) == "inner" and self:edges_of(node.fn).callees or {}) do
    if (self.since[callee] or 0) > node.start and self:role_of(callee) ~= "minor" then return false end
  end
  return true
end

--- A probe on a call by a pointer is inside a function, where the kernel can only attach and detach one at a time.
--- These limit how many such probes one step adds, and how many there are in all.
local SLOW_POINTERS_AT_ONCE, SLOW_POINTERS = 12, 96

--- Adds up to `most` functions, breadth first from some functions. Those that are followed do not count.
---@param starts calltree.Step[]
---@param most integer
---@return gtr.Function[] functions
---@return { fn: gtr.Function, site: string }[] pointers the calls by a pointer to probe
function Plan:grow(starts, most)
  local functions, pointers, minor, queue, reached = {}, {}, {}, {}, {}
  local slow_limit = math.min(self.slow_pointers + SLOW_POINTERS_AT_ONCE, SLOW_POINTERS)
  local function add(fn)
    if self:lacks_probe(fn) and (most > 0 or self.followed[fn]) then
      most = most - (self.followed[fn] and 0 or 1)
      self:take(fn)
      table.insert(functions, fn)
    end
  end
  local function watch(fn, call)
    local is_slow = fn.kind == "kernel" or not fn.batched
    if self.watched[call.site] or not self.probed[fn] or is_slow and self.slow_pointers == slow_limit then return end
    self.watched[call.site] = { fn = fn, tail = call.tail }
    self.slow_pointers = self.slow_pointers + (is_slow and 1 or 0)
    table.insert(pointers, { fn = fn, site = call.site })
  end
  local function reach(fn, left)
    if left <= (reached[fn] or -1) then return end
    reached[fn] = left
    -- A library's function makes its system call whether or not it is probed itself.
    local system_call = self.settings.into_kernel and not self.is_skipped(fn.name) and known.system_call_of(fn)
    if system_call then reach(system_call, self.settings.depth) end
    local role = self:role_of(fn)
    if role == "none" then return end
    if role == "minor" then return table.insert(minor, fn) end
    add(fn)
    if role == "inner" and left > 0 then table.insert(queue, { fn = fn, left = left }) end
  end

  for _, start in ipairs(starts) do reach(start.fn, start.left) end
  local first_level = #queue
  for i, step in ipairs(queue) do
    if most == 0 and i > first_level then break end
    local edges = self:edges_of(step.fn)
    for _, call in ipairs(edges.pointers) do watch(step.fn, call) end
    -- A function that cannot be probed is no level of a tree.
    for _, callee in ipairs(edges.callees) do reach(callee, callee.obstacle and step.left or step.left - 1) end
  end
  for _, fn in ipairs(minor) do add(fn) end
  return functions, pointers
end

--- Returns the calls in a tree beneath which probes are missing, and can still be added. The innermost come first.
---@param root calltree.Node
---@param is_relevant fun(node: calltree.Node): boolean whether what is beneath a call is of interest
---@return calltree.Step[]
function Plan:gaps_in(root, is_relevant)
  local gaps, has_pointers_left = {}, self.slow_pointers < SLOW_POINTERS
  local function visit(node)
    local matters = is_relevant(node)
    for _, child in ipairs(node.children) do
      visit(child)
      if matters and not child.ns and self:lacks_probe(child.fn) then table.insert(gaps, child) end
    end
    if not matters or not node.ns or node.left <= 0 or self:covers(node.fn) then return end
    if has_pointers_left or self:lacks_callee(node.fn) then table.insert(gaps, node) end
  end
  visit(root)
  return gaps
end

return Plan
