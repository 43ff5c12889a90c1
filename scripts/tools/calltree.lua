--- Show the tree of calls beneath a system call or a function, with their times and results.
---
---   gtr run calltree syscall:openat --failed -- cat /no/such/file
---   gtr run calltree vfs_fsync_range --min 10 -p 181
---   gtr run calltree uprobe:./server:handle --kernel --summary --save calls.svg -p 181
---
--- @area Any function
local tool, units = require("tool"), require("units")
local known, Plan, probes = require("calltree.known"), require("calltree.plan"), require("calltree.probes")
local show, Tree = require("calltree.show"), require("calltree.tree")

local function list_of(text)
  local items = {}
  for item in (text or ""):gmatch("[^,]+") do table.insert(items, item) end
  return items
end

--- Returns whether a pattern has a wildcard. The star of Go's (*T).f is none.
local function is_wild(pattern) return pattern:gsub("%.%(%*", ""):find("[*?]") ~= nil end

local failed = option("failed", false, "show only the calls that fail, and mark where the error came from")
local min_ns = tool.min_ns(0)
local depth = tool.whole("depth", option("depth", failed and 24 or 6, "levels to show; 24 with --failed"), 0, 500)
local follow = list_of(option("follow", nil, "also probe these names, patterns or sites, with commas between"))
local skip = list_of(option("skip", nil, "leave out these functions and what is beneath them: names or patterns"))
local with_args = option("args", false, "show the arguments")
local summarise = option("summary", false, "merge all trees into one, with counts, total and self time")
local with_kernel = option("kernel", false, "go on beneath a user function's system calls")
local libraries = option("libraries", true, "probe the functions that a program calls in its libraries")
local limit = tool.whole("limit", option("limit", 0, "probe at most this many functions; 0 chooses by the kernel"), 0)

local function say(format, ...) io.stderr:write(arg[0], ": ", format:format(...), "\n") end

if #arg > 1 then tool.usage("name one site; --follow adds functions beneath it, and a command goes after --") end
local root_site = tool.sites()[1]
local roots = {}
for _, fn in ipairs(code.functions(root_site)) do
  -- A wildcard leaves out what cannot or should not be probed. For a name, the span says what is wrong.
  local is_fit = not fn.obstacle and not fn.entry_only and known.is_safe(fn)
  if is_fit or not is_wild(root_site) then table.insert(roots, fn) end
end
local root = roots[1] or tool.usage("nothing that %s matches can be probed at both its entry and its return", root_site)
local in_user_code = not known.is_in_kernel(root)
--- What makes a site of the name of a function beside the root.
local prefix = in_user_code and root.site:match("^uprobe:[^:]*:") or "kernel:"

local into_kernel = not in_user_code or with_kernel and kernel.has_site("kernel:ksys_sync")
if with_kernel and not into_kernel then say("this kernel cannot probe its functions, so trees end at system calls") end
if limit == 0 then limit = root.batched and 4000 or 400 end
local plan = Plan.new { depth = depth, failed = failed, into_kernel = into_kernel, libraries = libraries, skip = skip }

local starts, may_fail = {}, false
for _, fn in ipairs(roots) do
  plan:follow(fn, -1)
  plan:take(fn)
  table.insert(starts, { fn = fn, left = depth })
  may_fail = may_fail or known.may_fail(fn)
end
if failed and not may_fail then tool.usage("--failed needs a function that returns an error, unlike %s", root.name) end

for _, pattern in ipairs(follow) do
  local is_site = pattern:find("^kernel:[^:]") or pattern:find("^uprobe:[^:]") or pattern:find("^syscall:[^:]")
  for _, fn in ipairs(code.functions(is_site and pattern or prefix .. pattern)) do
    if known.is_in_kernel(fn) and not into_kernel or fn.kind ~= "kernel" and not in_user_code then
      local remedy = in_user_code and not with_kernel and " without --kernel" or ""
      tool.usage("%s cannot be followed beneath %s%s", pattern, root.name, remedy)
    end
    if fn.obstacle and not is_wild(pattern) then say("%s has no probe, since %s", fn.name, fn.obstacle) end
    if not is_wild(pattern) or known.is_safe(fn) then
      local left = is_wild(pattern) and 0 or depth
      plan:follow(fn, left)
      table.insert(starts, { fn = fn, left = left })
    end
  end
end

---@param from calltree.Step[]
---@param most integer
local function grow(from, most)
  local functions, pointers = plan:grow(from, most)
  probes.add(functions, with_args)
  probes.watch(pointers)
  return functions
end

local timeline = output.timeline("calltree")
probes.add_roots(roots, { with_args = with_args, failed = failed, min_ns = min_ns })
if in_user_code then
  if with_kernel then probes.add_system_calls(root.kind == "go", with_args) end
  local catch = prefix .. (root.kind == "go" and "runtime.deferreturn" or "__cxa_begin_catch")
  local exists, catches = pcall(code.functions, catch)
  if exists and (libraries or catches[1].file == root.file) then probes.add_catches(catches) end
end
grow(starts, limit // 4)
local at_start, attached = plan.count, plan.count

on_start(function()
  local costs, singly = {}, 0
  for fn in pairs(plan.probed) do
    costs[known.is_in_kernel(fn) and "kernel" or "user"] = fn.cost
    singly = singly + (fn.batched and 0 or 1)
  end
  local parts = {}
  for _, side in ipairs { "user", "kernel" } do
    local cost = costs[side] and units.time(costs[side])
    if cost then table.insert(parts, ("%s to each call of a %s function"):format(cost, side)) end
  end
  say("probing %d function%s, and up to %d as it learns. That adds roughly %s, also outside the trees", plan.count,
    plan.count == 1 and "" or "s", math.max(limit, plan.count), table.concat(parts, " and "))
  if singly >= 20 then say("this kernel removes probes one at a time, so ending takes a second for every 10 or so") end
end)

--- Probes what a tree has shown to be missing. A call that was not asked for may use only half of the limit.
---@param tree calltree.Tree
---@param is_wanted boolean
local function learn(tree, is_wanted)
  local room = (is_wanted and limit or limit // 2) - plan.count
  if room <= 0 then return end
  local only_failures = failed and is_wanted
  local gaps = plan:gaps_in(tree.root, function(node) return not only_failures or Tree.error_of(node) ~= nil end)
  if #gaps == 0 then return end
  local added = grow(gaps, math.min(room, math.max(limit // 16, 8)))
  for _, fn in ipairs(added) do plan.since[fn] = math.maxinteger end
  after(0, function() -- Once tracing has ended, nothing is attached and no timer runs.
    attached = plan.count
    for _, fn in ipairs(added) do plan.since[fn] = now() end
  end)
end

local trees, summary, seen, shown = {}, show.new_summary(), 0, 0
--- The system calls and targets of pointers that a tree has shown unprobed, and that no later tree has had probed.
local untraced = {}

---@param id integer
---@param is_wanted boolean
local function finish(id, is_wanted)
  local tree = trees[id]
  trees[id], seen = nil, seen + 1
  is_wanted = is_wanted and (not failed or tree:mark_origin() ~= nil)
  if is_wanted then
    shown = shown + 1
    tree:walk(function(node) untraced[node.fn] = tree:is_unprobed(node) and untraced[node.fn] ~= false end)
    if summarise then show.merge(summary, tree, tree.root) else show.tree(tree) end
    if timeline then timeline:slice(show.slice(tree)) end
  end
  return tree, is_wanted
end

local function abandon(id, time)
  if not trees[id] then return end
  trees[id]:abandon(time)
  finish(id, min_ns == 0)
end

probes.began:on(function(e)
  if e.replaces then abandon(e.replaces) end
  trees[e.id] = Tree.new(plan, e)
end)
probes.entered:on(function(e) if trees[e.id] then trees[e.id]:enter(e) end end)
probes.pointed:on(function(e) if trees[e.id] then trees[e.id]:point(e) end end)
probes.unwound:on(function(e) abandon(e.id, e.time) end)
probes.returned:on(function(e)
  if trees[e.id] and trees[e.id]:leave(e) then learn(finish(e.id, e.wanted)) end
end)

on_exit(function()
  local unfinished, names = {}, {}
  for id in pairs(trees) do table.insert(unfinished, id) end
  table.sort(unfinished)
  for _, id in ipairs(unfinished) do abandon(id) end
  if summarise then show.summary(summary) end
  if attached > at_start then
    say("it came to probe %d functions%s", attached, attached >= limit and "; --limit allows more" or "")
  end
  for fn, is_untraced in pairs(untraced) do
    local place = known.is_in_kernel(fn) and fn.kind .. ":" or ("uprobe:%s:"):format(fn.file)
    local can_follow = plan.probed[fn] or fn.kind == "syscall" and fn ~= root
    if is_untraced and can_follow then table.insert(names, place == prefix and fn.name or place .. fn.name) end
  end
  table.sort(names)
  if #names > 0 then
    local all = table.move(names, 1, #names, #follow + 1, follow)
    say("to probe from the start what it learnt too late, give --follow '%s'", table.concat(all, ","))
  end
  for _, pattern in ipairs(plan:unused_skips()) do say("--skip %s matched no function that it met", pattern) end
  if seen > 0 and shown == 0 then say("there were calls, but none %s", failed and "that failed" or "that slow") end
end)
