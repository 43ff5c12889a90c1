break --! break outside a loop\n.*'return'
---
while true do
  local function f() break end --! break outside a loop
end
---
goto contniue --! no visible label 'contniue' for goto\ndid you mean continue\?
::continue::
---
do ::inner:: end
goto inner --! no visible label 'inner'
---
::outer::
local function f() goto outer end --! no visible label.*in the same function
---
::twice::
::twice:: --! label 'twice' already defined on line \d+
---
::twice::
do ::twice:: end --! already defined
---
goto later --! goto later jumps into the scope of local 'x'
local x
::later::
print(x)
---
repeat
  goto continue --! jumps into the scope of local 'done'
  local done = true
  ::continue::
until done
---
local limit <const> = 1
limit = 2 --! attempt to assign to const variable 'limit'
---
local file <close> = nil
local function f() file = 1 end --! attempt to assign to const variable 'file'
---
local f <const> = 1
function f() end --! attempt to assign to const variable 'f'
---
local a <close>, b <close> = nil, nil --! multiple to-be-closed variables
---
local function f() return ... end --! cannot use '...' outside a vararg function
---
local function f(...)
  return function() return ... end --! local rest = \{...\}
end
---
for i = 1, 3 do
  goto continue
  local skipped = i
  ::continue:: ::also::
end
do ::again:: end
::again::
local limit <const> = 1
do local limit limit = 2 end
