--- Keeps asynchronous requests from their submission to their completion, and says how many never completed.
local pending = {}

--- Returns two probe functions. `start(key, request)` keeps a request, or nothing if that is nil.
--- `finish(key)` takes the request back, and returns nil if there is none.
---@param kind string what the message at the end of the run calls the requests
---@return fun(key: any, request: table?) start
---@return fun(key: any): table? finish
function pending.requests(kind)
  local kept, replaced = map { name = kind .. " requests", capacity = 32768 }, shared { count = 0 }

  on_exit(function()
    local unseen = #kept + replaced.count
    if unseen == 0 then return end
    local message = "%s: %s requests that are not in the results, because their completion was not seen: %d\n"
    io.stderr:write(message:format(arg[0], kind, unseen))
  end)

  local function finish(key)
    local request = kept[key]
    if request then kept[key] = nil end
    return request
  end

  local function start(key, request)
    if finish(key) then replaced.count = replaced.count + 1 end
    if request then kept[key] = request end
  end

  return start, finish
end

return pending
