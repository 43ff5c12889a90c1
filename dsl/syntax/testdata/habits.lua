if a != b then end --! unexpected '!='\n.*~=
---
if a === b then end --! unexpected '==='\n.*written ==
---
if !ready then end --! write 'not'
---
if a && b then end --! unexpected '&&'\nwrite 'and'
---
if a || b then end --! write 'or'
---
total += 1 --! unexpected '\+='\n.*x = x \+ 1
---
count++ --! unexpected '\+\+'
---
print(task->pid) --! unexpected '->'\n.*p.field
---
x := 1 --! declare a variable with 'local
---
print(2 ** 8) --! a power is written \^
---
/* note */ --! a block comment is written
---
// note --! a comment starts with --
---
local x
# note --! a comment starts with --
---
print(a ? 1 : 2) --! condition and a or b
---
$x = 1 --! variables have no sigil
---
@calls[comm] = count() --! maps have no sigil
---
for i = 1, 3 do continue end --! 'continue' is not a statement\n.*goto continue
---
if a then
elif b then --! write 'elseif'
end
---
var x = 1 --! declare a variable with 'local'
---
locl x = 1 --! did you mean local\?
---
if (a) { print(a) } --! expected 'then'
---
local list = [1, 2] --! a list goes in braces
---
local t = {"key": 1} --! a field is written name = value
---
m[pid, comm] = 1 --! a key of several parts goes in braces
---
probe(site = "x") --! to pass named values, use a table
