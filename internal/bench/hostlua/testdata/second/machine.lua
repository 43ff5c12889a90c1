-- dispatching through a table of functions
local state = {open = 0, bytes = 0, errors = 0}
local handlers = {
  open = function(s) s.open = s.open + 1 end,
  close = function(s) s.open = s.open - 1 end,
  read = function(s, n) s.bytes = s.bytes + n end,
  fail = function(s, n) s.errors = s.errors + math.abs(n - 50) end,
}
local script = {"open", "read", "read", "fail", "seek", "read", "close"}
for i = 1, 2500000 do
  local handler = handlers[script[i % 7 + 1]]
  if handler then handler(state, i % 100) end
end
print(("%d %d %d"):format(state.open, state.bytes, state.errors))
