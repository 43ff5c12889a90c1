print("open) --! unfinished string\nclose it with "
---
print('curly’) --! unfinished string\na curly quote does not close
---
print(“pasted”) --! unexpected curly quote “ \(U\+201C\)\n.*straight quote
---
local text = [==[ never --! unfinished long string\nclose it with \]==\]
closed ]]
---
--[[ never closed --! unfinished long comment
---
print("\d+") --! invalid escape sequence '\\d'\n.*patterns escape with %
---
print("\e[0m") --! invalid escape.*\\27
---
print("\256") --! invalid escape.*up to \\255
---
print("\x1") --! invalid escape.*two hexadecimal digits
---
print("\u00e9") --! invalid escape.*goes in braces
---
print("\u{80000000}") --! invalid escape.*at most 7FFFFFFF
---
local wait = 10ms --! malformed number '10ms'\n.*no suffix
---
local n = 1_000 --! malformed number.*no separators
---
print(1.."x") --! malformed number.*put a space
---
local mask = 0x --! malformed number '0x'
---
local größe = 1 --! unexpected character ö.*only ASCII
---
local x = 2 – 1 --! unexpected dash.*type -
---
print(…) --! unexpected ellipsis
---
local x --! unexpected no-break space \(U\+00A0\)
---
local x​ = 1 --! unexpected invisible character
