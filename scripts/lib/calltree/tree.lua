--- Puts calltree's events together into the tree of one call.
local known = require("calltree.known")

local MAX_ERRNO = 4095

--- The most calls that one tree keeps.
local MOST_CALLS = 50000

---@class calltree.Node
---@field fn gtr.Function
---@field left integer         how many levels beneath it are shown; negative if it is not shown itself
---@field children calltree.Node[]
---@field start integer
---@field ns? integer          nil for the target of a pointer that had no probe yet
---@field depth? integer       what frame.depth() gave
---@field entry? table         the event of its entry
---@field exit? table          the event of its return, if that was seen
---@field indirect? boolean    its caller, or the pointer by which it was called, had no probe
---@field is_origin? boolean   it is where the root's error came from

---@class calltree.Tree
---@field plan calltree.Plan
---@field root calltree.Node
---@field open calltree.Node[]  the calls that have not returned, outermost first
---@field size integer
---@field omitted integer       the calls beyond MOST_CALLS
local Tree = {}
Tree.__index = Tree

--- Returns the integer that a register holds for a parameter or a result.
---@param declared gtr.Value
---@param word integer
function Tree.integer(declared, word)
  local unused = 64 - 8 * declared.size
  if declared.kind == "unknown" then
    -- A function that returns an int leaves the upper half of the register 0.
    return word >> 32 == 0 and word >= (1 << 32) - MAX_ERRNO and word - (1 << 32) or word
  end
  if unused <= 0 then return word end
  local low = word << unused >> unused
  return declared.kind == "signed" and word << unused < 0 and low - (1 << 64 - unused) or low
end

--- Returns the register that has one of a call's results, or nil.
---@param node calltree.Node
---@param result gtr.Value
function Tree.result_word(node, result)
  local exit = node.exit
  return exit and result.word and (result.word == 1 and exit.word or exit.words and exit.words[result.word])
end

--- Returns the negative error number with which a call has failed, or true for a Go error, or nil.
---@param node calltree.Node
---@return integer|true|nil
function Tree.error_of(node)
  for _, result in ipairs(node.fn.results) do
    local word = Tree.result_word(node, result)
    if word and result.kind == "error" then return word ~= 0 or nil end
    if word and node.fn.kind ~= "go" and result.kind ~= "other" then
      local n = Tree.integer(result, word)
      return n < 0 and n >= -MAX_ERRNO and n or nil
    end
  end
end

--- Starts a tree at the event of its root's entry.
---@param plan calltree.Plan
---@return calltree.Tree
function Tree.new(plan, e)
  local root = { fn = plan:function_at(e.site), left = plan.settings.depth, children = {} }
  root.start, root.depth, root.entry = e.time, e.depth, e
  return setmetatable({ plan = plan, root = root, open = { root }, size = 1, omitted = 0, time = e.time }, Tree)
end

--- Ends the innermost open call. Without `exit`, it was left by an exception, or its return was missed.
function Tree:pop(time, exit)
  local node = table.remove(self.open)
  node.ns, node.exit = time - node.start, exit
end

--- Returns whether a call is over, given that a function is entered at a depth.
local function is_over(self, node, caller, fn, depth)
  if depth ~= node.depth then return depth < node.depth end
  -- The stack looks the same after a tail call as for the caller's next call, so only the code can tell.
  local function way_from(from) return self.plan:edges_of(from.fn).kinds[fn] end
  return fn.kind == "syscall" or way_from(node) ~= "tail" and way_from(caller) ~= nil
end

--- Makes a node for a call by the innermost open one, and adds it to the nearest call that is shown.
local function add(self, fn, time)
  local open, plan = self.open, self.plan
  local caller, at = open[#open], #open
  local asked = fn.kind == "syscall" and plan.settings.depth or plan.followed[fn] or -1
  local node = { fn = fn, left = math.max(caller.left - 1, asked), children = {}, start = time }
  if node.left >= 0 and self.size == MOST_CALLS then
    node.left, self.omitted = -1, self.omitted + 1
  elseif node.left >= 0 then
    while open[at].left < 0 do at = at - 1 end
    node.indirect = fn.kind ~= "syscall" and (at < #open or not plan:edges_of(caller.fn).kinds[fn]) or nil
    self.size = self.size + 1
    table.insert(open[at].children, node)
  end
  return node
end

--- Takes the event of an entry.
function Tree:enter(e)
  local open, fn, announced = self.open, self.plan:function_at(e.site), self.announced
  while #open > 1 and is_over(self, open[#open], open[#open - 1], fn, e.depth) do self:pop(e.time) end
  local node = announced and announced.fn == fn and announced or add(self, fn, e.time)
  node.start, node.depth, node.entry, self.announced, self.time = e.time, e.depth, e, nil, e.time
  table.insert(open, node)
end

--- Takes the event of a return, and returns whether that ends the tree.
function Tree:leave(e)
  local open, fn = self.open, self.plan:function_at(e.site)
  self.announced, self.time = nil, e.time
  for at = #open, 1, -1 do
    if open[at].fn == fn and open[at].depth == e.depth then
      -- A function and those that it has tail-called end at one instruction, and their events come in any order.
      while #open >= at do self:pop(e.time, open[#open].depth == e.depth and e or nil) end
      break
    end
  end
  return #open == 0
end

--- Takes the event of a call by a pointer. The target gets a node at once, in case it has no probe.
function Tree:point(e)
  local open, plan = self.open, self.plan
  local call, target = plan.watched[e.site], code.function_at(e.target)
  if not target then return end
  plan:edges_of(call.fn).kinds[target] = call.tail and "tail" or "call"
  if plan:role_of(target) == "none" or target.obstacle then return end
  for at = #open, 1, -1 do
    if open[at].fn == call.fn then
      while #open > at do self:pop(e.time) end
      break
    end
  end
  self.announced, self.time = add(self, target, e.time), e.time
end

--- Ends all the calls that are still open.
function Tree:abandon(time)
  while #self.open > 0 do self:pop(time or self.time) end
end

--- Calls `visit` for each node, parents first, with its level from 0.
---@param visit fun(node: calltree.Node, level: integer)
function Tree:walk(visit)
  local function walk(node, level)
    visit(node, level)
    for _, child in ipairs(node.children) do walk(child, level + 1) end
  end
  walk(self.root, 0)
end

--- Returns whether a call came too early for probes that it needed: it is the target of a pointer, or a system call
--- that has nothing beneath it.
---@param node calltree.Node
function Tree:is_unprobed(node)
  local is_bare = node.fn.kind == "syscall" and node.left > 0 and not node.children[1]
  return not node.ns or is_bare and not self.plan:covered(node)
end

--- Returns whether no function beneath a call can have returned its error unseen.
---@param node calltree.Node
function Tree:is_sure_of(node)
  for _, child in ipairs(node.children) do
    if not child.ns then return false end
  end
  return self.plan:covered(node)
end

--- Returns the child from which a failed call has its error, or nil. In the kernel that is the first one to return
--- the same error. User code often turns one error into another, so failing that, it is the last one that failed.
local function source_of(node, err)
  local last
  for _, child in ipairs(node.children) do
    local its = not known.makes_errors(child.fn) and Tree.error_of(child)
    if not its and not (child.exit and child.fn.results[1]) then
      child = source_of(child, err) -- An error may pass through a call that has no result.
      its = child and Tree.error_of(child)
    end
    -- -1 and a Go error say only that something has failed, so being equal to an earlier one means nothing.
    if its == err and (known.is_in_kernel(node.fn) or err ~= true and err ~= -1) then return child end
    last = its and child or last
  end
  return not known.is_in_kernel(node.fn) and last or nil
end

--- Marks the deepest call that first returned the root's error, and returns it, or nil if there is no error.
---@return calltree.Node?
function Tree:mark_origin()
  if not Tree.error_of(self.root) then return nil end
  local node, deeper = nil, self.root
  while deeper do node, deeper = deeper, source_of(deeper, Tree.error_of(deeper)) end
  node.is_origin = true
  return node
end

return Tree
