-- Emits an event with most kinds of field at each marker. With --handle, it also prints them.
local mark = event("mark")
require("on_marker")(function(value)
  mark:emit{ value = value, odd = value % 2 == 1, name = comm(), maybe = value > 1 and value or nil, pair = { 1, "x" } }
end)
if option("handle", false, "") then
  mark:on(function(e) print(e.time, walltime(e.time) // 1000, e.cpu, e.pid == target(), e.site, e.value, e.odd, e.name, e.maybe, e.pair) end)
end
