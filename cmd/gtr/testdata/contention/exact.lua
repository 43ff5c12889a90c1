-- Does some kinds of work at one site, and prints for each how many firings it saw, the
-- sum of their values, and how many were wrong. contend.c makes the firings.
local linux = require("linux")
local name, draining = option("site", "", "the site"), option("drain", false, "drain every 20 ms")
local known = 0x10000000

local function current() return cast("long *", known)[0] end
local function second(args) return cast("long", args[2]) end
local function first(args) return cast("long", args[1]) end

-- Each gives a firing's value, or nil if the firing is none of the action's.
local value_at = ({
  syscall = second, sysret = second, kernel = second, kprobe = second, kretprobe = second, fentry = second, fexit = second,
  uprobe = first, uretprobe = first, usdt = first, watchpoint = current,
  tracepoint = function(args) if args.id == linux.syscall.lseek then return args.args[1] end end,
  rawtracepoint = function(args) if args[2] == linux.syscall.lseek then return args[1].si end end,
  software = function(args) if args.addr == known + 4096 then return current() end end,
})[name:match("^%a+")]

local function at_each(act)
  probe(name, function(args)
    local v = value_at(args)
    if v ~= nil then act(v) end
  end)
end

-- by_key adds up an aggregation of stats. is_right judges a row.
local function by_key(result, aggregation, is_right)
  local function take()
    for key, row in pairs(drain(aggregation)) do
      result.count, result.sum = result.count + row.count, result.sum + row.sum
      if not is_right(key, row) then result.wrong = result.wrong + row.count end
    end
  end
  if draining then every(0.02, take) else on_exit(take) end
end

local function of_process(number, row) return row.min // 1000000 == number and row.max // 1000000 == number end

-- in_order returns what takes each value of a stream.
local function in_order(result)
  local last, latest = {}, 0
  return function(record, v, is_right)
    result.count, result.sum = result.count + 1, result.sum + v
    if not is_right or v % 1000000 ~= (last[record.pid] or 0) + 1 or record.time < latest then result.wrong = result.wrong + 1 end
    last[record.pid], latest = v % 1000000, record.time
  end
end

local works = {}

function works.count(result)
  local values = stats()
  at_each(function(v) values[v // 1000000]:add(v) end)
  by_key(result, values, of_process)
end

function works.span(result)
  local values = stats()
  span(name, function(args, ret, ns, saved)
    local v = value_at(args)
    values[cast("long", ret) == v and saved == v and current() == v and ns >= 0]:add(v)
  end, { enter = function(args) return value_at(args) end })
  by_key(result, values, function(agrees) return agrees end)
end

function works.string(result)
  local values = stats()
  at_each(function(v) values[str(cast("char *", known + 16), 200) or "unread"]:add(v) end)
  by_key(result, values, function(text, row) return of_process(tonumber(text:match("^process%-(%d+)$")), row) end)
end

function works.stack(result)
  local values = stats()
  at_each(function(v) values[ustack()]:add(v) end)
  by_key(result, values, function(stack) return tostring(stack):find("act%+.*main%+.*_start%+") end)
end

function works.event(result)
  local acted, take = event("acted"), in_order(result)
  at_each(function(v) acted:emit{ v = v, twice = 2 * v, comm = comm() } end)
  acted:on(function(e) take(e, e.v, e.twice == 2 * e.v and e.comm == "contend") end)
end

function works.sample(result)
  local take = in_order(result)
  sample(name, {
    filter = function(args)
      local v = value_at(args)
      return v ~= nil and { v = v }
    end,
    -- The order of samples among CPUs holds only while no CPU stalls, as emulated ones do.
    on = function(s) take({ pid = s.pid, time = 0 }, s.data.v, s.comm == "contend") end,
  })
end

for _, work in ipairs(arg) do
  local result = { count = 0, sum = 0, wrong = 0 }
  works[work](result)
  on_exit(function() printf("%s: %d firings, sum %d, %d wrong\n", work, result.count, result.sum, result.wrong) end)
end

if draining then
  -- The works that keep no aggregation are to run beside a drain too.
  local ticks = count()
  probe("interval:s:3600", function() ticks:add() end)
  every(0.02, function() drain(ticks) end)
end
