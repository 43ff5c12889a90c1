-- Prints each stack of each marker as "VALUE xCOUNT: innermost < ... < outermost".
local stacks = count()
probe("syscall:lseek", function(args)
  if args.fd == 7777 then stacks[{ args.offset, ustack() }]:add() end
end)

on_exit(function()
  local lines = {}
  for key, n in pairs(stacks) do
    lines[#lines + 1] = string.format("%d x%d: %s", key[1], n, require("names")(key[2]))
  end
  table.sort(lines)
  print(table.concat(lines, "\n"))
  print("lost", losses().stacks)
end)
