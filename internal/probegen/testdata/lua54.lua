-- Runs a trial in Lua 5.4. Standard input returns the program's text and its firings.

function string.startswith(s, text) return s:sub(1, #text) == text end
function string.endswith(s, text) return text == "" or s:sub(-#text) == text end

local faults = {
  "attempt to divide by zero", "attempt to perform 'n%0'", "attempt to perform 'n//0'", "attempt to index a nil value", "'for' step is zero",
  "data string too short", "initial position out of string", "unfinished string for format 'z'", "four",
}

--- Returns the program's line for a fault. Any other error is the generator's, and ends the run.
local function locate(message)
  for _, fault in ipairs(faults) do
    if message:find(fault, 1, true) then
      for level = 2, math.huge do
        local frame = debug.getinfo(level, "Sl")
        if frame.source == "=program" then
          return frame.currentline
        end
      end
    end
  end
  io.stderr:write(message, "\n")
  os.exit(1)
end

function try(expression)
  local ok, value = xpcall(expression, locate)
  if ok then
    return value
  end
  return nil
end

-- Without a hook, Lua 5.4.4 gives an earlier line for a division by zero.
debug.sethook(function() end, "l")

local drive = dofile("testdata/model.lua")
local text, firings = assert(load(io.read("a")))()
local fire = drive(assert(load(text, "=program"))())
for i, firing in ipairs(firings) do
  io.write("firing ", i, "\n")
  local ok, line = xpcall(fire, locate, table.unpack(firing))
  if not ok then
    io.write("fault on line ", line, "\n")
  end
end
fire()
