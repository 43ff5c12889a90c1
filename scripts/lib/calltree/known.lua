--- What calltree knows of functions by their names and types.
local linux = require("linux")

local known = {}

local WILDCARDS = { ["*"] = ".*", ["?"] = "." }

--- Returns a function that tells whether a name matches any of a list of patterns, which may have * and ?.
---@param patterns string[]
---@return fun(name: string): boolean
function known.matcher(patterns)
  -- Thousands of names are tried, so each meets only the patterns that start as it does, or that may start anyhow.
  local by_start = { [""] = {} }
  for _, pattern in ipairs(patterns) do
    local start = pattern:match("^[^*?][^*?][^*?]") or ""
    by_start[start] = by_start[start] or {}
    table.insert(by_start[start], "^" .. pattern:gsub("%p", function(c) return WILDCARDS[c] or "%" .. c end) .. "$")
  end
  local function matches(name, translated)
    for _, pattern in ipairs(translated or {}) do
      if name:find(pattern) then return true end
    end
    return false
  end
  return function(name) return matches(name, by_start[name:sub(1, 3)]) or matches(name, by_start[""]) end
end

local function any_of(words)
  local patterns = {}
  for word in words:gmatch("%S+") do table.insert(patterns, word) end
  return known.matcher(patterns)
end

--- Kernel functions that are left out with all that is beneath them. They are part of tracing itself, switch tasks or
--- stop the machine, or they run so often that a probe on them would slow the whole machine.
local is_avoided = any_of [[
  __traceiter_* __bpf_trace_* bpf_trace_* perf_trace_* trace_* __trace_* ftrace_* __bpf_prog_* *kprobe* *_do_trace_*
  __schedule __switch_to* finish_task_switch preempt_* __cond_resched* dynamic_* __might_* migrate_*able *_idle_call
  rcu_* __rcu_* __srcu_read_* _raw_* *_spin_lock_slowpath queued_* __local_bh_* irq_enter* irq_exit* do_softirq*
  irq_work_* panic* *_panic __warn* __WARN* warn_* dump_stack* __stack_chk_fail __ubsan_* do_exit make_task_dead
  memcpy* memmove memset* memcmp memchr strlen strnlen strcmp strncmp strchr __list_*_valid* __check_object_size
  copy_from_*_nofault* ktime_get* sched_clock* __virt_addr_valid static_key_count
]]

--- Kernel functions that are shown, but not what is beneath them, which says little about their callers.
known.is_kernel_leaf = any_of [[
  kmalloc* __kmalloc* kmem_cache_* kvmalloc* __kvmalloc* krealloc* kfree* kvfree* vmalloc* __vmalloc* vzalloc* vfree
  kmemdup* kstrdup* *alloc_pages* *alloc_frozen_pages* *folio_alloc* *free_pages __folio_put *alloc_percpu* pcpu_alloc*
  *mem_cgroup_* *memcg_* mutex_* down_* up_* __wake_up* wake_up_* try_to_wake_up schedule* io_schedule* call_rcu*
  synchronize_* *printk* *printf *ratelimit* audit_* __audit_* __request_module
]]

--- Functions of the C library that nearly every process calls all the time. A probe on one slows them all.
known.is_string_function = any_of [[
  memcpy memmove memset memcmp bcmp memchr strlen strcmp strncmp strchr strcpy __tls_get_addr
]]

local is_runtime_file = any_of "libc.so* libc-* libm.so* libpthread* libdl.* librt.* libstdc++* libc++* libgcc_s* ld-*"
local is_go_runtime = any_of "runtime.* internal/runtime/*"

local is_go_error_maker = any_of "fmt.?rrorf errors.New errors.Join syscall.errnoErr */errors.New */errors.Errorf"

--- Returns whether a Go function makes or wraps an error for its caller, so that returning one is no failure.
---@param fn gtr.Function
function known.makes_errors(fn)
  if fn.kind ~= "go" then return false end
  for _, param in ipairs(fn.params or {}) do
    if param.kind == "error" then return #fn.results == 1 and fn.results[1].kind == "error" end
  end
  return is_go_error_maker(fn.name)
end

---@param fn gtr.Function
function known.is_in_kernel(fn) return fn.kind == "kernel" or fn.kind == "syscall" end

--- Returns the name of the language's runtime library that a function belongs to, or false.
---@param fn gtr.Function
---@return string|false
function known.runtime_of(fn)
  if fn.kind == "go" then return is_go_runtime(fn.name) and "go" end
  return fn.kind == "user" and is_runtime_file(fn.file:match("[^/]*$")) and fn.file
end

--- Returns whether a function may be probed although the user has not named it.
---@param fn gtr.Function
function known.is_safe(fn) return fn.kind ~= "kernel" or not is_avoided(fn.name) end

--- Returns whether a function's result can be an error.
---@param fn gtr.Function
function known.may_fail(fn)
  for _, result in ipairs(fn.results) do
    local kind = result.kind
    local holds_errno = kind ~= "boolean" and kind ~= "other" and (kind ~= "unsigned" or result.size == 8)
    if result.word and (kind == "error" or holds_errno and fn.kind ~= "go") then return true end
  end
  return false
end

local SYSTEM_CALLS = { open = "openat", open64 = "openat", pread = "pread64", pwrite = "pwrite64" }

--- Returns the system call that a function of the C library or of Go probably makes, by its name.
---@param fn gtr.Function
---@return gtr.Function?
function known.system_call_of(fn)
  if known.is_in_kernel(fn) then return nil end
  local name = fn.name:gsub("^syscall%.", ""):gsub("^__libc_", ""):lower()
  name = SYSTEM_CALLS[name] or name
  return linux.syscall[name] and code.functions("syscall:" .. name)[1]
end

return known
