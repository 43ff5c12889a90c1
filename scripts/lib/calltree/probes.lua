--- calltree's probe functions. They send an event at each entry and return inside a call of the root, and host code
--- puts the tree together. They read registers without regard to types, so that all functions share one program.
local probes = {
  --- The root is entered: `id`, `depth`, `comm`, `goroutine`, `replaces`, and the arguments.
  began = event("began"),
  --- A function beneath it is entered: `id`, `depth` and the arguments.
  entered = event("entered"),
  --- Either returns: `id`, `depth`, `word`, `words` in Go, `capture` at a system call, and `wanted` at the root.
  returned = event("returned"),
  --- A pointer is about to be called: `id` and `target`.
  pointed = event("pointed"),
  --- An exception or a panic has left the root: `id`.
  unwound = event("unwound"),
}

local MAX_ERRNO, TEXT_BYTES, CAPTURE_BYTES = 4095, 128, 1024

--- While calls are filtered, one is let through this often all the same, so that the plan can learn from it.
local SCOUT_NS = 100000000

--- The call of the root that each thread or goroutine is in: the id of its tree, and its depth.
local active = map { lru = true }
--- The name of that root, if there are several.
local root_names = map { lru = true }
local scouting = shared { next = 0 }

local function user_key() return { frame.goroutine() or cast("long", task()), pid() } end

--- A thread has another key in the kernel, so that a page fault in user code is no part of a tree. An interrupt has
--- its own, since it has nothing to do with the thread.
local function kernel_key()
  local interrupted = in_interrupt()
  return { interrupted and cpu() or cast("long", task()), interrupted and 0 or -1 - tid() }
end

local KEYS = { syscall = kernel_key, kernel = kernel_key, user = user_key, go = user_key }

local REGISTERS = 9

local function registers(read)
  return { read(1), read(2), read(3), read(4), read(5), read(6), read(7), read(8), read(9) }
end

--- A group is the functions that can share their probe functions.
---@class calltree.Group
---@field kind string
---@field entry_only boolean
---@field with_args boolean
---@field text_word? integer  the register of the string that is read
---@field sites string[]

--- Returns the parameter of a function whose string is read, if it has one.
---@param fn gtr.Function
---@return gtr.Value?
function probes.text_param(fn)
  for _, param in ipairs(fn.params or {}) do
    local is_text = param.kind == "string" and not (param.name or ""):find("buf")
    if is_text and param.word and param.word < REGISTERS then return param end
  end
end

--- fentry misses no return, and gtr uses it for up to this many functions of a probe that cannot attach in one step.
local MOST_WITH_FENTRY = 64

---@param functions gtr.Function[]
---@param with_args boolean
---@return calltree.Group[]
local function grouped(functions, with_args)
  local groups, by_key = {}, {}
  for _, fn in ipairs(functions) do
    local text = with_args and probes.text_param(fn) or {}
    local group = { kind = fn.kind, entry_only = fn.entry_only, with_args = with_args, text_word = text.word }
    local key = ("%s %s %s"):format(group.kind, group.entry_only, group.text_word)
    if not by_key[key] or fn.kind == "kernel" and not fn.batched and #by_key[key].sites == MOST_WITH_FENTRY then
      group.sites, by_key[key] = {}, group
      table.insert(groups, group)
    end
    table.insert(by_key[key].sites, fn.site)
  end
  return groups
end

--- Returns three probe functions for a group: one reads the arguments, and the others send an entry and a return.
---@param group calltree.Group
local function readers(group)
  local kind, with_args, text_word = group.kind, group.with_args, group.text_word
  local function capture() return with_args and kind == "syscall" and syscall.capture(CAPTURE_BYTES) or nil end
  local function arguments()
    if not with_args or kind == "syscall" then return nil, capture() end
    local words = registers(frame.arg)
    if not text_word then return words, nil end
    if kind == "go" then return words, buf(words[text_word], words[text_word + 1], TEXT_BYTES) end
    return words, str(words[text_word], TEXT_BYTES)
  end
  local function emit_entry(id, depth)
    local words, text = arguments()
    probes.entered:emit{ id = id, depth = depth, words = words, text = text }
  end
  local function emit_return(saved, wanted)
    probes.returned:emit{
      id = saved.id, depth = saved.depth, wanted = wanted,
      word = frame.result(1), words = kind == "go" and registers(frame.result) or nil, capture = capture(),
    }
  end
  return arguments, emit_entry, emit_return
end

--- Probes the functions at the roots of the trees.
---@param functions gtr.Function[]
---@param settings { with_args: boolean, failed: boolean, min_ns: integer }
function probes.add_roots(functions, settings)
  local failed, min_ns = settings.failed, settings.min_ns
  local several = #functions > 1 and functions[1].kind ~= "syscall"
  local filters = failed or min_ns > 0
  for _, group in ipairs(grouped(functions, settings.with_args)) do
    local key_of, is_go = KEYS[group.kind], group.kind == "go"
    local arguments, emit_entry, emit_return = readers(group)

    local function enter()
      local key, depth = key_of(), frame.depth()
      local outer = active[key]
      -- At the same depth, one root has made a tail call to another, or the last call never returned.
      if outer and (depth > outer.depth or several and depth == outer.depth and root_names[key] ~= func()) then
        emit_entry(outer.id, depth)
        return { id = outer.id, depth = depth, nested = true }
      end
      local id = serial()
      local words, text = arguments()
      active[key] = { id = id, depth = depth }
      if several then root_names[key] = func() end
      probes.began:emit{
        id = id, depth = depth, words = words, text = text,
        comm = comm(), goroutine = frame.goroutine(), replaces = outer and outer.id,
      }
      return { id = id, depth = depth, nested = false }
    end

    span(group.sites, function(_, _, ns, saved)
      if saved.nested then
        emit_return(saved, false)
        return true
      end
      active[key_of()] = nil
      -- This lets through every call that may have failed. Host code knows the result's type, and decides.
      local low = cast("int", frame.result(1))
      local wanted = ns >= min_ns and (not failed or is_go or low < 0 and low >= -MAX_ERRNO)
      emit_return(saved, wanted)
      if wanted or now() < scouting.next then return wanted end
      scouting.next = now() + SCOUT_NS
      return true
    end, { enter = enter, hold = filters or nil, scope = "target", may_not_return = true })
  end
end

--- Probes functions beneath the root.
---@param functions gtr.Function[]
---@param with_args boolean
function probes.add(functions, with_args)
  for _, group in ipairs(grouped(functions, with_args)) do
    local key_of = KEYS[group.kind]
    local _, emit_entry, emit_return = readers(group)
    local function enter()
      local call = active[key_of()]
      if not call then return false end
      local depth = frame.depth()
      if depth < call.depth then return false end
      emit_entry(call.id, depth)
      return { id = call.id, depth = depth }
    end
    local options = { optional = true, scope = "target", may_not_return = true }
    if group.entry_only then
      probe(group.sites, function() enter() end, options)
    else
      options.enter = enter
      span(group.sites, function(_, _, _, saved) emit_return(saved, nil) end, options)
    end
  end
end

--- Probes calls by a pointer.
---@param pointers { fn: gtr.Function, site: string }[]
function probes.watch(pointers)
  local by_kind = { kernel = {}, user = {}, go = {} }
  for _, pointer in ipairs(pointers) do table.insert(by_kind[pointer.fn.kind], pointer.site) end
  for kind, sites in pairs(by_kind) do
    local key_of, as_symbol = KEYS[kind], kind == "kernel" and ksym or usym
    probe(sites, function(args)
      local call = active[key_of()]
      if call then probes.pointed:emit{ id = call.id, target = as_symbol(args.call_target) } end
    end, { optional = true, scope = "target" })
  end
end

--- Probes the system calls beneath a user function.
---@param is_go boolean
---@param with_args boolean
function probes.add_system_calls(is_go, with_args)
  local _, emit_entry, emit_return = readers { kind = "syscall", with_args = with_args }
  local goroutine = kernel.arch == "amd64" and "r14" or "x28"
  span("syscall:*", function(_, _, _, saved)
    active[kernel_key()] = nil
    emit_return(saved, nil)
  end, {
    may_not_return = true,
    enter = function()
      local call = active[is_go and { reg(goroutine), pid() } or user_key()]
      -- On x86-64 the kernel makes these two calls in the program, to run its probes.
      if not call or func() == "uretprobe" or func() == "uprobe" then return false end
      local entry = { id = call.id, depth = frame.depth() }
      active[kernel_key()] = entry
      emit_entry(entry.id, entry.depth)
      return entry
    end,
  })
end

--- Probes functions that run where an exception or a panic has been caught. A root that it has passed through never
--- returns, and later calls would otherwise seem to be inside that one.
---@param functions gtr.Function[]
function probes.add_catches(functions)
  for _, fn in ipairs(functions) do
    probe(fn.site, function()
      local key = user_key()
      local call = active[key]
      if call and frame.depth() <= call.depth then
        active[key] = nil
        probes.unwound:emit{ id = call.id }
      end
    end, { optional = true })
  end
end

return probes
