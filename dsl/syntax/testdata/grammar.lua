if a = 1 then end --! expected 'then', found '='\n.*compare with ==
---
x == 1 --! 'x' is not a statement\n== compares
---
42 --! expected a statement, found '42'
---
f() = 1 --! cannot assign to 'f\(\)'
---
local x = 1 + --! expected an expression, found the end of the file\na value must follow '\+'
---
print(1 2) --! expected '\)', found '2'\n.*a comma is missing
---
local t = {1 = "a"} --! goes in brackets
---
print(range.end) --! expected a name, found 'end'\n'end' is a reserved word
---
print(s:upper) --! a colon calls a method
---
local t.x = 1 --! drop the 'local'
---
local x <static> = 1 --! unknown attribute 'static'
---
local x <const>= 1 --! put a space between > and =
---
function() end --! a function on its own needs a name
---
local function f(..., last) end --! expected '\)', found ','
---
for i = 1 do end --! expected ',', found 'do'\nthe forms are
---
for k of t do end --! expected 'in'
---
while true print(1) end --! expected 'do'
---
repeat
end --! expected 'until', found 'end'\nthe 'repeat' on line \d+ needs
---
return 1
print(2) --! nothing may follow 'return'
---
do end
end --! unexpected 'end'
---
if a then
else if b then
end --! expected 'end'.*'else if' on line \d+ takes an 'end' of its own
---
function f()
  if a then
    print(a)
end --! expected 'end'.*by the indentation, the block on line \d+ is the one left open
---
::top --! expected '::'
---
local a <const>, b <close> = 0x1p4, nil;;
function a.b.c:d(...) return ...; end
f"x"{1; 2,}:g[[y]]
