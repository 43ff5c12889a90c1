--- bpftrace's operators and functions on values, for probes. The module `bpftrace` has them all.

---@class bpftrace.operations
local bt = {}

local ON_X86 = kernel.arch == "amd64"
local ARGUMENTS = ON_X86 and { "di", "si", "dx", "cx", "r8", "r9" }
  or { "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7" }
local ZEROS = ("\0"):rep(4096)

local possible = assert(io.open("/sys/devices/system/cpu/possible"))
--- The number of CPUs that the machine can have.
bt.ncpus = tonumber(possible:read("a"):match("(%d+)%s*$")) + 1
possible:close()

local process = assert(io.open("/proc/self/stat"))
local OWN_PID, COMMAND_PID = process:read("n"), target() or -1
process:close()

--- Returns whether a probe has fired in gtr's own work. That includes the threads of the process that is about to
--- become the command, except the one that calls exec.
function bt.in_gtr()
  local id = pid()
  return (id == OWN_PID or id == COMMAND_PID and tid() ~= id and not traced(tid())) and not in_interrupt()
end

--- Returns a whole register.
---@param name string
function bt.reg(name) return cast("long", reg(name)) end

--- Returns the whole register of a function's argument, counted from 0.
---@param n integer
function bt.arg(n) return bt.reg(ARGUMENTS[n + 1]) end

--- Returns the whole register of a function's result. Given `ret`, it is refused wherever that would be.
function bt.retval(ret)
  local _ = not ret
  return bt.reg(ON_X86 and "ax" or "x0")
end

--- Divides two unsigned integers.
---@param a integer
---@param b integer
function bt.div(a, b)
  if b < 0 then return math.ult(a, b) and 0 or 1 end
  -- Half of `a` is never negative, and doubling its quotient falls short by one at most.
  local quotient = ((a >> 1) // b) << 1
  return math.ult(a - quotient * b, b) and quotient or quotient + 1
end

--- Returns the remainder of two unsigned integers.
---@param a integer
---@param b integer
function bt.mod(a, b) return a - bt.div(a, b) * b end

--- Maps an unsigned integer to a signed one in the same order, and back.
---@param n integer
function bt.ordered(n) return n ~ math.mininteger end

--- Returns the lesser of two unsigned integers.
---@param n integer
---@param most integer
function bt.limit(n, most) return math.ult(n, most) and n or most end

--- Returns how long a string can be in a buffer of an unsigned size.
---@param size integer
function bt.room(size) return size < 0 and math.maxinteger or size - 1 end

--- Reverses the order of an integer's bytes.
---@param n integer
---@param size 1|2|4|8
function bt.bswap(n, size)
  if size == 8 then return ntohl(n) << 32 | ntohl(n >> 32) end
  return ntohl(n) >> (32 - 8 * size)
end

--- Returns whether one of the kernel's pointers is an error number.
---@param p integer
function bt.is_err(p) return p < 0 and p >= -4095 end

--- Returns the address of a CPU's copy of a per-CPU variable, or 0 if there is no such CPU.
---@param address integer
---@param number? integer by default, the current CPU
function bt.per_cpu_address(address, number)
  local of = number or cpu()
  return math.ult(of, bt.ncpus) and address + cast("long *", kaddr("__per_cpu_offset"))[of] or 0
end

-- A probe cannot recurse, so each level of a tuple has a function of its own.
local equal = function(a, b) return a == b end
for _ = 1, 8 do
  local inner = equal
  equal = function(a, b)
    if type(a) ~= "table" then return a == b end
    for key, item in pairs(a) do
      if not inner(item, b[key]) then return false end
    end
    return true
  end
end
--- Compares two tuples or records.
bt.equal = equal

--- Returns a constant number of NULs.
---@param size integer
function bt.zeros(size) return ZEROS:sub(1, size) end

--- Reads a constant number of bytes, which are all NULs if they cannot be read.
---@param address integer
---@param size integer
function bt.copy(address, size) return buf(address, size) or bt.zeros(size) end

--- Reads a number of bytes, up to a constant.
---@param address integer
---@param size integer
---@param most integer
function bt.buf(address, size, most) return buf(address, bt.limit(size, most), most) or "" end

--- Cuts a string to a constant size, or fills it with NULs.
---@param s string
---@param size integer
function bt.pad(s, size) return (s:sub(1, size) .. bt.zeros(size)):sub(1, size) end

--- Returns bytes up to their first NUL.
---@param bytes string
function bt.text(bytes) return bytes:sub(1, (bytes:find("\0", 1, true) or 0) - 1) end

--- Returns the char at an offset in a string, which is 0 past its end.
---@param s string
---@param offset integer
function bt.char(s, offset) return offset >= 0 and cast("s8", s:byte(offset + 1) or 0) or 0 end

--- Returns a member of a struct or an array that has been copied.
---@param bytes string
---@param format string as for `string.unpack`
---@param offset integer
function bt.field(bytes, format, offset) return (string.unpack("<" .. format, bytes, offset + 1)) end

--- Returns a bitfield of a struct that has been copied. Its place is in bits.
---@param bytes string
---@param offset integer
---@param width integer
function bt.bits(bytes, offset, width)
  local bits = 0
  for i = 0, (offset % 8 + width - 1) // 8 do
    bits = bits | bt.field(bytes, "I1", offset // 8 + i) << (8 * i - offset % 8)
  end
  return bits & ((1 << width) - 1)
end

local CHARS = {}
for code = 0, 255 do CHARS[code] = string.char(code) end

--- Returns the low bytes of an integer, as they lie in memory.
---@param n integer
---@param size integer
function bt.bytes(n, size)
  local bytes = ""
  for i = 0, size - 1 do bytes = (bytes .. (CHARS[n >> 8 * i & 255] or "")):sub(1, size) end
  return bytes
end

--- Returns 0 if two strings start with the same `n` bytes, and otherwise 1.
---@param a string
---@param b string
---@param n integer
function bt.strncmp(a, b, n) return a:sub(1, n) == b:sub(1, n) and 0 or 1 end

--- Returns the offset of a text in a string, or -1.
---@param s string
---@param text string
function bt.strstr(s, text) return (s:find(text, 1, true) or 0) - 1 end

--- Returns whether a text is in a string.
---@param s string
---@param text string
function bt.strcontains(s, text) return bt.strstr(s, text) >= 0 end

--- Returns a time with its format, for the type `timestamp`.
---@param format string
---@param ns integer
function bt.strftime(format, ns) return { format, ns } end

--- Returns an address of a family that is known only at run time, or false if it is of neither.
---@param family integer
---@param address integer|string
function bt.ntop(family, address)
  local AF_INET, AF_INET6 = 2, 10
  local bytes = type(address) == "number" and bt.bytes(address, 4) or address
  return family == AF_INET and ip(bytes:sub(1, 4)) or family == AF_INET6 and ip(bt.pad(bytes, 16))
end

--- Returns the function for probes that gives the text for a number. This one is for host code.
---@param builtin "strerror"|"signal_name"|"syscall_name"
---@return fun(n: integer): string
function bt.names(builtin)
  local texts = {}
  if builtin == "syscall_name" then
    for n, name in pairs(require("linux").syscall) do texts[n] = math.type(n) and name or nil end
    return function(n) return texts[n] or "Unknown syscall" end
  elseif builtin == "strerror" then
    for n = 1, 255 do texts[n] = syscall.strerror(n) end
    texts[0] = "Success"
    return function(n) return texts[math.abs(n)] or "Unknown error" end
  end
  local FIRST_REAL_TIME, LAST = 34, 64
  for n = 0, LAST do
    local real_time = n >= FIRST_REAL_TIME and "Real-time signal " .. n - FIRST_REAL_TIME
    texts[n] = real_time or syscall.strsignal(n) or "Unknown signal " .. n
  end
  return function(n) return texts[n] or "N/A" end
end

return bt
