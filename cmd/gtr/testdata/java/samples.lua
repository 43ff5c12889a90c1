-- Samples the JVM's main thread until it has enough stacks, and prints each with its count, innermost frame first.
local wanted = option("samples", 2000, "stop after this many")
local stacks, taken = count(), shared{samples = 0}
probe("profile:hz:4999", function()
  if comm() ~= "java" then return end
  stacks[ustack()]:add()
  taken.samples = taken.samples + 1
  if taken.samples >= wanted then exit() end
end)

on_exit(function()
  for stack, samples in pairs(stacks) do
    local names = {}
    for i, frame in ipairs(stack:frames()) do
      names[i] = frame.language and ("%s:%d%s"):format(frame.name, frame.line or 0, frame.inlined and "i" or "") or frame.name
    end
    assert(stacks[stack] == samples)
    print(samples .. " " .. table.concat(names, ";"))
  end
end)

-- The places in a compiled method that are on one line make one key. Only a new compilation makes another.
on_exit(function()
  local keys = {}
  for stack in pairs(stacks) do
    local text = tostring(stack)
    keys[text] = (keys[text] or 0) + 1
    assert(keys[text] <= 8 or not text:find("^%s*%u%w+%.%w+ %("), text)
  end
end)
