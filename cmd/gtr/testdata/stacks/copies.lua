-- Prints how many of the markers of copies.c have their own copy's names and lines.
local stacks, every = count(), tonumber(os.getenv("EVERY") or 1)
require("on_marker")(function(number)
  if number % every == 0 then stacks[{ number, ustack(2) }]:add() end
end)

on_exit(function()
  local right = 0
  for key in pairs(stacks) do
    local _, inlined, outer = table.unpack(key[2]:frames())
    if outer and inlined.name == "inlined" and inlined.inlined and outer.name == string.format("copy_%05d", key[1])
        and outer.module == string.format("program%05d", key[1]) and outer.file:find("copies.c$") and outer.line == 17 then
      right = right + 1
    end
  end
  print("right", right)
end)
