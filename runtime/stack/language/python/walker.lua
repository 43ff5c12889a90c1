-- CPython keeps a list of frames for each thread. Each call of the C function that evaluates
-- bytecode runs a group of those frames, and has a local variable that marks the group: its anchor.
-- So the native frame whose part of the stack holds the anchor is that call, and the group takes its
-- place. This needs no symbol for the function, which a compiler may have split or inlined.

-- The words that last through a walk.
local CODE_TYPE = 1 -- the type of code objects, once one has been seen
local INTERPRETER = 2 -- the next one in which to look for the thread
local FRAME = 3 -- the next Python frame
local CFRAME = 4 -- up to 3.11, the next anchor
local ANCHOR = 5 -- of the group that has FRAME, or 0 if that is still to be found
local STOP = 6 -- the frame after that group
local BOTTOM = 7 -- where the latest native frame's part of the stack starts; 0 before the first run
local REPLACED = 8 -- 1 if that frame has been removed

local read, copied = walk.read, walk.copied

---Tells whether a thread state is the current thread's, and is running code.
---@param state integer
---@return integer frame its innermost frame if so, and else 0
local function frame_if_current(state)
  -- A pthread_t is the thread pointer on x86-64, and a little below it on arm64.
  if not math.ult(walk.thread() - read(state + settings.thread_id), 4096) then return 0 end
  local cframe = read(state + settings.thread_cframe)
  walk.set(CFRAME, cframe)
  return read((settings.cframe_frame >= 0 and cframe + settings.cframe_frame) or state + settings.thread_frame)
end

---@param interpreter integer
---@return integer frame the current thread's innermost frame in the interpreter, or 0
local function innermost_frame(interpreter)
  local first, key = read(interpreter + settings.interpreter_threads), walk.mix(interpreter, walk.thread())
  -- The search starts with the state that was found last time, if that is still in the list.
  local known = walk.recall(key)
  local state = read(read(known + settings.thread_previous) + settings.thread_next) == known and known or 0
  local following = first
  for _ = 1, 8192 do
    local frame = state ~= 0 and frame_if_current(state) or 0
    if frame ~= 0 then
      walk.remember(key, state)
      return frame
    end
    if following == 0 then break end
    state, following = following, read(following + settings.thread_next)
  end
  return 0
end

---From 3.12 on, a group ends with a frame that has no code, and that frame is the anchor.
---@param frame integer
local function is_entry(frame) return read(frame + settings.frame_owner, 1) >= settings.entry_owner end

---In 3.10 each frame has a call of its own, except that of a generator which is passing an exception on
---to another. A frame's stack depth is -1 while the frame runs.
---@param frame integer
local function is_suspended(frame)
  return read(frame + settings.frame_generator) ~= 0 and read(frame + settings.frame_depth, 4) ~= 0xffffffff
end

---Sets ANCHOR and STOP.
---@param frame integer the one after the previous group
---@return integer frame the group's first
local function find_group(frame)
  local has_entries, anchor = settings.minor >= 12, walk.get(CFRAME)
  local outer = read(anchor + settings.cframe_previous)
  if has_entries and is_entry(frame) then frame = read(frame + settings.frame_previous) end
  local stop = frame
  if settings.minor == 11 then
    stop = read(outer + settings.cframe_frame)
  else
    for _ = 1, 8192 do
      if stop == 0 or has_entries and is_entry(stop) then break end
      local is_last = not has_entries and not is_suspended(stop)
      stop = read(stop + settings.frame_previous)
      if is_last then break end
    end
  end
  walk.set(CFRAME, outer)
  walk.set(ANCHOR, (has_entries and stop or anchor) | 1) -- It must not be 0.
  walk.set(STOP, stop)
  return frame
end

---Decodes the entry of a line table that starts at an address. From 3.11 on, only the first byte of
---an entry has its top bit set, and any other byte decodes as an empty entry.
---@param entry integer
---@return integer size of the bytecode that it covers
---@return integer step from the line of the entry before
local function line_entry(entry)
  local byte = read(entry, 1)
  if settings.minor == 10 then
    local step = (read(entry + 1, 1) ~ 128) - 128
    return byte, step ~= -128 and step or 0
  end
  if byte < 128 then return 0, 0 end
  local size, form = 2 * ((byte & 7) + 1), byte >> 3 & 15
  if form < 10 or form == 15 then return size, 0 end
  if form < 13 then return size, form - 10 end
  -- A number follows, with 6 bits in each byte, and the sign in its lowest bit. Bit 6 of a byte says
  -- that there is another.
  local bytes, number, more = read(entry + 1, 4), 0, 1
  for i = 0, 3 do
    number = number | more * (bytes >> 8 * i & 63) << 6 * i
    more = more & bytes >> 8 * i + 6
  end
  return size, (number >> 1) * (1 - 2 * (number & 1))
end

---@param lines integer a code object's line table
---@param line integer its first line
---@param offset integer of an instruction, in bytes; negative before the first
---@return integer line or 0
local function line_at(lines, line, offset)
  local length = read(lines + settings.bytes_length)
  -- The cache goes by the table's contents, since other code may have been at the same address.
  local key = walk.hash(walk.mix(line, offset), lines + settings.bytes_data, length)
  if key == 0 then return 0 end
  local known = walk.recall(key)
  if known ~= 0 or offset < 0 then return known ~= 0 and known or line end
  local stride = settings.minor == 10 and 2 or 1
  for i = 0, 32767 do
    if i * stride >= length then break end
    local size, step = line_entry(lines + settings.bytes_data + i * stride)
    offset, line = offset - size, line + step
    if offset < 0 then
      walk.remember(key, line)
      return line
    end
  end
  return 0
end

---@param text integer a str
---@return integer address of its characters
---@return integer length in bytes
---@return integer width of each character
local function characters(text)
  local COMPACT, ASCII = 1 << 5, 1 << 6
  if walk.copy(text, settings.text_state + 1) == 0 then return 0, 1, 1 end -- Nothing can be read at 0.
  local state, address = copied(settings.text_state, 1), text + settings.text_data
  if state & COMPACT == 0 then
    address = read(address)
  elseif state & ASCII ~= 0 then
    address = text + settings.ascii_data
  end
  local width = state >> 2 & 7
  return address, copied(settings.text_length) * width, width
end

---A function's number stands for its name and file, so it is the same in every process, and does not
---depend on where the code object is.
---@param name integer a str
---@param file integer a str
---@return integer number or 0
local function number_of(name, file)
  local name_at, name_length, name_width = characters(name)
  local file_at, file_length, file_width = characters(file)
  local name_hash = walk.hash(name_width << 8 | file_width, name_at, name_length)
  local key = walk.hash(name_hash, file_at, file_length)
  if name_hash == 0 or key == 0 then return 0 end
  local number = walk.find(key)
  if number ~= 0 then return number end
  local words = { name_width, name_length, file_width, file_length }
  return walk.define(key, words, name_at, name_length, file_at, file_length)
end

---Copies a code object. The interpreter may have been stopped while it changed its list of frames, so
---the address may have no code at all.
---@param code integer
---@return boolean
local function copy_code(code)
  if walk.copy(code, settings.code_size) == 0 then return false end
  local class = copied(settings.object_type)
  if class ~= walk.get(CODE_TYPE) and read(class + settings.type_size) == settings.code_size then
    walk.set(CODE_TYPE, class)
  end
  return class ~= 0 and class == walk.get(CODE_TYPE)
end

---@param frame integer
---@return integer frame the one before it, or 0
local function push(frame)
  -- The position is the last of the fields that are needed.
  local is_readable = walk.copy(frame, settings.frame_position + 8) == 1
  local previous, position = copied(settings.frame_previous), copied(settings.frame_position)
  local code = copied(settings.frame_code) & ~3 -- From 3.14 on, the low bits are tags.
  if not (is_readable and copy_code(code)) then
    walk.incomplete()
    return 0
  end
  local name, file = copied(settings.code_name), copied(settings.code_file)
  -- From 3.13 on, a call of a class has a frame below that of __init__, which tracebacks hide. Its
  -- code has "__init__" for a file too.
  if name == file and settings.minor >= 13 and read(name + settings.text_length) == #"__init__" then return previous end
  -- The position is a pointer to the bytecode, which follows the object. In 3.10 it is a signed 32-bit index.
  local offset = settings.minor == 10 and 2 * ((position << 32) // (1 << 32)) or position - code - settings.code_size
  local line = line_at(copied(settings.code_lines), copied(settings.code_first_line, 4), offset)
  walk.push(number_of(name, file), line)
  return previous
end

---Under -X perf, each group is called by a few instructions that are made at run time. In 3.12 on x86-64 they
---have no frame pointer, so the walk cannot leave them by itself: sub rsp, 8; call rcx; add rsp, 8; ret.
---@return boolean
local function is_in_trampoline()
  return walk.arch == "amd64" and settings.minor == 12 and read(walk.ip() - 3) == 0xc308c48348d1ff08
end

-- On arm64, the walk knows only where each frame's record is. gcc puts that below the locals.
local top = walk.arch == "amd64" and walk.sp() or walk.fp()
if walk.get(BOTTOM) == 0 then
  -- The walker may start after the first frame. An anchor that is further below is on another stack.
  walk.set(BOTTOM, top - 4096)
  walk.set(INTERPRETER, read(walk.bias() + settings.interpreters))
end

local frame = walk.get(FRAME)
if frame == 0 then
  local interpreter = walk.get(INTERPRETER)
  if interpreter == 0 then return end
  walk.set(INTERPRETER, read(interpreter + settings.interpreter_next))
  walk.set(FRAME, innermost_frame(interpreter))
  walk.set(ANCHOR, 0)
  return walk.again()
end
if walk.get(ANCHOR) == 0 then frame = find_group(frame) end

-- A group is empty while its call is starting or returning. The native frame then stays.
if frame ~= walk.get(STOP) then
  local bottom = walk.get(BOTTOM)
  if walk.ended() == 1 then
    -- The native frames between the remaining groups are missing, but the groups are still of use.
    walk.incomplete()
  elseif walk.get(ANCHOR) < bottom or walk.get(ANCHOR) >= top then
    walk.set(FRAME, frame)
    walk.set(BOTTOM, math.max(top, 1))
    walk.set(REPLACED, 0)
    return
  elseif walk.get(REPLACED) == 0 then
    walk.drop()
    walk.set(REPLACED, 1)
    if is_in_trampoline() then
      walk.set(FRAME, frame)
      return walk.resume(read(top + 8), top + 16, walk.fp())
    end
  end
  frame = push(frame)
end
walk.set(FRAME, frame)
if frame == walk.get(STOP) then walk.set(ANCHOR, 0) end
return walk.again()
