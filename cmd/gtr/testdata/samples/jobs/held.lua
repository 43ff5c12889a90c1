local lock = option("lock", "uprobe:libc:pthread_mutex_lock", "or kernel:mutex_lock")
local unlock = option("unlock", "uprobe:libc:pthread_mutex_unlock", "or kernel:mutex_unlock")
local limit = option("ms", 10, "show locks held for longer") * 1000000
local taken = map()

span(lock, function(args) taken[{ pid(), cast("long", args[1]) }] = now() end)

sample(unlock, {
  stacks = true,
  filter = function(args)
    local key = { pid(), cast("long", args[1]) }
    local since = taken[key]
    if not since then return false end
    taken[key] = nil
    local held = now() - since
    return held > limit and { held_ms = held // 1000000 }
  end,
})
