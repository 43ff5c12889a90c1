--- Shows calltree's trees as text, as JSON, and as slices for saved files.
local linux, native, units = require("linux"), require("gtr.columns"), require("units")
local known, probes, Tree = require("calltree.known"), require("calltree.probes"), require("calltree.tree")

local show = {}

---@param declared gtr.Value
---@param word integer?
local function value_text(declared, word)
  local kind = declared.kind
  if not word or kind == "other" and declared.size > 8 then return "?" end
  local n = Tree.integer(declared, word)
  if kind == "boolean" then return tostring(n ~= 0) end
  if kind == "error" then return n == 0 and "nil" or "error" end
  -- A word whose type says little is most likely an address if it is large.
  local is_address = kind == "pointer" or kind == "string" or kind ~= "signed" and math.abs(n) >= 1 << 32
  return (is_address and n ~= 0 and "%#x" or kind == "unsigned" and "%u" or "%d"):format(n)
end

--- Returns the name of a call's error, or nil.
---@param node calltree.Node
local function error_name(node)
  local err = Tree.error_of(node)
  if err == true then return "error" end
  -- To a user function, -1 is a failure of any kind.
  return err and (err ~= -1 or node.fn.kind ~= "user") and linux.errno[-err] or nil
end

--- Returns a call's results as text, or nil if it has none.
---@param node calltree.Node
local function result_text(node)
  local fn, name, texts = node.fn, error_name(node), {}
  if not node.exit or not fn.results[1] then return nil end
  if name and known.is_in_kernel(fn) then return name end
  if name and fn.kind == "user" then return ("%d (%s)"):format(Tree.error_of(node), name) end
  for i, result in ipairs(fn.results) do
    texts[i] = fn.kind == "go" and result.kind == "string" and "?" or value_text(result, Tree.result_word(node, result))
  end
  return table.concat(texts, ", ")
end

--- Returns a call's arguments as text, or nil if they were not read.
---@param node calltree.Node
local function arguments_text(node)
  local fn, entry, texts = node.fn, node.entry or {}, {}
  if fn.kind == "syscall" and entry.text then
    local at_return = node.exit and node.exit.capture
    local call = syscall.decode(at_return or entry.text, at_return and entry.text)
    return (table.concat(call.text, ", "):gsub("[, ]+$", "")) -- An argument that the call ignores has no text.
  end
  if not entry.words then return nil end
  if not fn.params then return "?" end
  local with_text = entry.text and probes.text_param(fn)
  for i, param in ipairs(fn.params) do
    local text = param == with_text and '"' .. entry.text .. '"' or value_text(param, entry.words[param.word or 0])
    texts[i] = param.name and param.name .. "=" .. text or text
  end
  return table.concat(texts, ", ")
end

--- Returns what else there is to say of a call, or nil.
---@param tree calltree.Tree
---@param node calltree.Node
local function note_on(tree, node)
  if not node.ns then return "called by a pointer, and not probed yet" end
  if not node.exit then return "no return seen" end
  if not node.is_origin then return tree:is_unprobed(node) and "not probed beneath it yet" or nil end
  if node.left == 0 and tree.plan:role_of(node.fn) == "inner" then
    return "first returned the error, at the limit of --depth"
  end
  return tree:is_sure_of(node) and "first returned the error" or "first returned the error, of the calls probed so far"
end

local function indent(level, node) return ("  "):rep(level) .. (node.indirect and "... " or "") end

--- Prints one tree.
---@param tree calltree.Tree
function show.tree(tree)
  local began = tree.root.entry
  if output.is_json() then
    local calls = {}
    tree:walk(function(node, level)
      table.insert(calls, {
        depth = level, name = node.fn.name, file = node.fn.file, time = node.start, ns = node.exit and node.ns,
        args = arguments_text(node), result = result_text(node), error = error_name(node),
        origin = node.is_origin, indirect = node.indirect, note = note_on(tree, node),
      })
    end)
    return output.record("calltree", { comm = began.comm, calls = calls, omitted = tree.omitted }, began)
  end
  print()
  printf("%s, pid %d, tid %d:\n", native.escape(began.comm), began.pid, began.tid)
  tree:walk(function(node, level)
    local arguments, result, note = arguments_text(node), result_text(node), note_on(tree, node)
    local line = node.fn.name .. (arguments and "(" .. arguments .. ")" or "") .. (result and " = " .. result or "")
    printf("%9s  %s%s%s\n", node.exit and units.time(node.ns) or "-", indent(level, node), native.escape(line),
      note and "  <- " .. note or "")
  end)
  if tree.omitted > 0 then printf("%9s  and %d more calls, for which a tree has no room\n", "", tree.omitted) end
end

--- Returns a tree as a slice for `output.timeline`.
---@param tree calltree.Tree
function show.slice(tree)
  local function slice_of(node)
    local children = {}
    for i, child in ipairs(node.children) do children[i] = slice_of(child) end
    return {
      name = node.fn.name, start = node.start, ns = node.ns, children = children,
      kernel = known.is_in_kernel(node.fn),
      args = { args = arguments_text(node), result = result_text(node), note = note_on(tree, node) },
    }
  end
  local slice, began = slice_of(tree.root), tree.root.entry
  -- While one goroutine waits, its thread runs others, whose calls would overlap on the thread's track.
  slice.track = began.goroutine and ("goroutine %#x of %d"):format(began.goroutine, began.pid)
  slice.pid, slice.tid, slice.comm = began.pid, not began.goroutine and began.tid or nil, began.comm
  return slice
end

--- Returns an empty node of the merged tree. It has its children both in a list and by their functions. The
--- summary itself is such a node without a function, whose children are the roots.
---@param fn? gtr.Function
function show.new_summary(fn)
  return { fn = fn, calls = 0, failed = 0, origins = 0, unsure = 0, unprobed = 0, ns = 0, self_ns = 0, children = {} }
end

--- Adds a call and all that is beneath it to a summary.
---@param tree calltree.Tree
---@param node calltree.Node
function show.merge(summary, tree, node)
  local total = summary[node.fn]
  if not total then
    total = show.new_summary(node.fn)
    summary[node.fn] = total
    table.insert(summary.children, total)
  end
  local ns = node.ns or 0
  total.calls, total.ns, total.self_ns = total.calls + 1, total.ns + ns, total.self_ns + ns
  total.failed = total.failed + (Tree.error_of(node) and 1 or 0)
  total.origins = total.origins + (node.is_origin and 1 or 0)
  total.unsure = total.unsure + (node.is_origin and not tree:is_sure_of(node) and 1 or 0)
  total.unprobed = total.unprobed + (node.ns and 0 or 1)
  total.indirect = total.indirect or node.indirect
  for _, child in ipairs(node.children) do
    total.self_ns = total.self_ns - (child.ns or 0)
    show.merge(total, tree, child)
  end
end

--- Returns what else there is to say of a summary's row, with its arrow.
local function summary_note(row)
  local notes = {}
  if row.origins > 0 then
    local caveat = row.unsure > 0 and (", %d before all its callees were probed"):format(row.unsure) or ""
    table.insert(notes, ("first returned %d of the errors%s"):format(row.origins, caveat))
  end
  if row.unprobed > 0 then table.insert(notes, ("%d not timed, before it was probed"):format(row.unprobed)) end
  return #notes > 0 and "  <- " .. table.concat(notes, "; ") or ""
end

--- Prints a summary, with the calls that took longest first.
function show.summary(summary)
  local all = {}
  local function flatten(parent, level)
    table.sort(parent.children, function(a, b) return a.ns > b.ns end)
    for _, total in ipairs(parent.children) do
      table.insert(all, {
        depth = level, name = total.fn.name, file = total.fn.file, indirect = total.indirect,
        calls = total.calls, failed = total.failed, origins = total.origins, ns = total.ns, self_ns = total.self_ns,
        unsure = total.unsure, unprobed = total.unprobed,
      })
      flatten(total, level + 1)
    end
  end
  flatten(summary, 0)
  for i, row in ipairs(all) do
    if output.is_json() then
      output.record("calltree_summary", row)
    else
      if i == 1 then printf("%9s %9s %9s %9s  %s\n", "CALLS", "FAILED", "TOTAL", "SELF", "FUNCTION") end
      printf("%9d %9d %9s %9s  %s%s%s\n", row.calls, row.failed, units.time(row.ns), units.time(row.self_ns),
        indent(row.depth, row), native.escape(row.name), summary_note(row))
    end
  end
end

return show
