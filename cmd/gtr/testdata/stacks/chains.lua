-- Prints each stack of each marker as "VALUE xCOUNT: innermost < ... < outermost".
local stacks = count()
probe("syscall:lseek", function(args)
  if args.fd == 7777 then stacks[{ args.offset, ustack() }]:add() end
end)

on_exit(function()
  local lines = {}
  for key, n in pairs(stacks) do
    local names = {}
    for line in tostring(key[2]):gmatch("[^\n]+") do
      names[#names + 1] = line:match("^(.*)%+0x%x+$") or line
    end
    lines[#lines + 1] = string.format("%d x%d: %s", key[1], n, table.concat(names, " < "))
  end
  table.sort(lines)
  print(table.concat(lines, "\n"))
  print("lost", losses().stacks)
end)
