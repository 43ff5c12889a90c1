-- Steps over one frame of HotSpot's on x86-64: an interpreted method, a compiled one, or a stub.
-- A frame that waits for a call to return is complete, and is simple to step over. Most of this file is for
-- the innermost frame, which an interrupt may find half built or half removed.
if walk.arch ~= "amd64" then return end

-- Each read costs as much as all the arithmetic, so fields that lie together are copied at once.
local read, copied = walk.read, walk.copied
local readable = true
local function copy(address, size) readable = walk.copy(address, size) == 1 and readable end

local ip, sp, fp = walk.ip(), walk.sp(), walk.fp()

local function inside(address, low, high) return address >= low and address < high end
local function is_code(address) return inside(address, settings.code_low, settings.code_high) end
local function in_interpreter(address) return inside(address, settings.interpreter_low, settings.interpreter_high) end

if walk.ended() == 1 or not is_code(ip) then return end

local interrupted = walk.returns() == 0
-- The word on top of the stack, which is the return address if there is no frame.
local top = (interrupted or sp & 8 ~= 0) and read(sp) or 0
-- While a call is under way, rax may hold the return address, rbx has the Method, and r13 has the caller's
-- stack pointer. Once an interpreted method runs, r13 points to its current bytecode.
local rax, rbx, r13 = 0, 0, 0
if interrupted and ip == walk.register("ip") then
  rax, rbx, r13 = walk.register("ax"), walk.register("bx"), walk.register("r13")
end

-- The steps below set these. A frame has a method, or else is a stub.
local caller_ip, caller_sp, caller_fp = 0, 0, fp
local method, nmethod, compile_id, stub_name = 0, 0, 0, 0
local saved_bytecode, between_frames = 0, false

-- Returns to the caller of a frame that ends just below base, in a return address and a saved rbp.
local function leave(base)
  copy(base - 16, 16)
  caller_ip, caller_sp, caller_fp = copied(8), base, copied(0)
end

-- Whether r13 may be the caller's stack pointer. A method has at most 65,535 words of locals.
local function r13_is_stack() return inside(r13 - sp, -16, 8 << 16) end

-- An interpreted frame has these fields around its frame pointer; see frame_x86.hpp.
local RETURN_ADDRESS, SAVED_FP, SENDER_SP, METHOD, BYTECODE, FIXED_SIZE = 8, 0, -8, -24, -64, 72

local function step_interpreted()
  if interrupted and inside(ip, settings.returns_low, settings.returns_high) and (is_code(r13) or is_code(top)) then
    -- The frame has just been removed. The return address goes to r13, and rbx has the caller's stack pointer.
    caller_ip, caller_sp, between_frames = is_code(r13) and r13 or top, rbx, true
    return
  end
  local in_entry = interrupted and inside(ip, settings.entries_low, settings.entries_high)
  local half_built = in_entry and inside(fp - sp, 0, FIXED_SIZE)
  if in_entry and r13_is_stack() and not (half_built and r13 > fp) then
    -- There is no frame yet, and fp is still the caller's.
    method, caller_ip, caller_sp = rbx, is_code(top) and top or rax, r13
    return
  end
  -- The caller's stack pointer is saved, because the method's locals lie between the two frames.
  copy(fp - FIXED_SIZE, FIXED_SIZE + 16)
  local function field(offset) return copied(FIXED_SIZE + offset) end
  caller_ip, caller_fp = field(RETURN_ADDRESS), field(SAVED_FP)
  caller_sp = half_built and fp == sp and r13 or field(SENDER_SP)
  if half_built then
    method = rbx
  else
    method, saved_bytecode = field(METHOD), field(BYTECODE)
  end
end

-- Returns the CodeBlob that holds ip, or 0. A segment's byte in the map says how far to go back towards the
-- first segment of its block.
local function find_blob()
  local FREE = 255
  local low, map = settings.heap1_low, settings.heap1_map
  if ip >= settings.heap2_low then low, map = settings.heap2_low, settings.heap2_map end
  if ip >= settings.heap3_low then low, map = settings.heap3_low, settings.heap3_map end
  local segment, back = (ip - low) >> settings.segment_shift, FREE
  for _ = 1, 1024 do
    back = read(map + segment, 1)
    if back == 0 or back == FREE then break end
    segment = segment - back
  end
  return back == 0 and low + (segment << settings.segment_shift) + settings.block_header or 0
end

-- The start of the nmethod has been copied.
local function step_compiled(frame_size)
  method, compile_id = copied(settings.nmethod_method), read(nmethod + settings.nmethod_compile_id, 4)
  local function handler(field)
    return settings.deopt_is_offset == 1 and nmethod + copied(field, 4) or copied(field)
  end
  -- To deoptimise a frame, the JVM makes it return to a handler, and keeps the true address in the frame.
  if ip == handler(settings.nmethod_deopt) or ip == handler(settings.nmethod_deopt_mh) then
    ip = read(sp + read(nmethod + settings.nmethod_original_pc, 4))
  end
  -- A complete frame leaves the stack aligned to 16 bytes. If it is not, then either there is only the return
  -- address, or the code has pushed a word for a moment.
  if sp & 8 ~= 0 and is_code(top) then
    caller_ip, caller_sp = top, sp + 8
    -- A method calls the interpreter through a stub at its own end, which is no second call of that method.
    between_frames = ip - nmethod >= read(nmethod + settings.nmethod_stubs, 4)
    return
  end
  local base, has_saved_fp = sp + (sp & 8) + frame_size, true
  if interrupted then
    local code = read(ip, 4)
    -- At "mov rbp, rsp", "sub rsp, N" and "pop rbp", the frame holds nothing but rbp.
    if (code & 0xff00ff == 0xec0048 or code & 0xff == 0x5d) and is_code(read(sp + 8)) then base = sp + 16 end
    -- A small method starts with "sub rsp, N" and then "mov [rsp + N - 8], rbp".
    has_saved_fp = code & 0xff3fffff ~= 0x242c8948 or read(ip - 7, 4) & 0xffffff ~= 0xec8148
  end
  leave(base)
  -- C1 pushes the two arguments of its check for a subtype.
  if not is_code(caller_ip) then leave(base + 16) end
  if not has_saved_fp then caller_fp = fp end
end

-- Returns the target of the direct call that ends at an address, or 0.
local function call_target(address)
  local code = read(address - 8)
  if code >> 40 == 0xd2ff41 then return read(address - 11) end -- mov r10, TARGET; call r10
  if code >> 24 & 0xff ~= 0xe8 then return 0 end
  return address + ((code >> 32) ~ 0x80000000) - 0x80000000
end

-- Native code calls a stub through a register, or through memory at an offset of 0, 1 or 4 bytes from one.
local function follows_indirect_call(address)
  local code = read(address - 8)
  return code >> 48 & 0x38ff == 0x10ff or code >> 40 & 0xf8ff == 0x50ff or code >> 16 & 0x38ff == 0x10ff
end

-- Looks on the stack for the call of a stub. Most stubs keep a frame pointer, so that is tried first.
local function search_for_call(blob, frame_size)
  local PUSH_RBP, MOST_WORDS = 0x55, 160
  local blob_end = blob + read(blob + settings.blob_size, 4)
  for i = -1, MOST_WORDS do
    local slot = i < 0 and fp + 8 or sp + 8 * i
    local address = read(slot)
    local is_return = slot >= sp and is_code(address)
    local target = is_return and call_target(address) or 0
    -- A stub without a frame may have been reached by a jump, as when an exception leaves a method.
    if inside(target, blob, blob_end) or is_return and frame_size == 0 and slot == sp | 8 then
      caller_ip, caller_sp = address, slot + 8
      if slot > sp and (frame_size > 0 or read(target, 1) == PUSH_RBP) then caller_fp = read(slot - 8) end
      break
    end
  end
end

local function step_stub(blob, frame_size)
  local ADAPTERS = 0x204932432f433249 -- the name starts with "I2C/C2I "
  if ip == settings.call_stub_return then return leave(fp + 16) end -- This is how native code calls Java.
  stub_name = read(blob + settings.blob_name)
  if not interrupted and frame_size > 0 then return leave(sp + frame_size) end
  if interrupted and read(stub_name) == ADAPTERS then
    -- An adapter sets r13 and then moves the stack. Until then, r13 may be left from an outer call, whose
    -- return address is just below it.
    caller_ip = is_code(top) and top or rax
    local below = read(r13 - 8)
    caller_sp = r13_is_stack() and (below == caller_ip or not is_code(below)) and r13 or sp + 8
  elseif interrupted and (in_interpreter(top) or sp & 8 ~= 0 and (is_code(top) or follows_indirect_call(top))) then
    caller_ip, caller_sp = top, sp + 8
  else
    search_for_call(blob, frame_size)
  end
end

if in_interpreter(ip) then
  step_interpreted()
else
  local blob = find_blob()
  if blob == 0 then
    walk.incomplete()
    return walk.stop()
  end
  copy(blob, settings.header_copy_size)
  local words = copied(settings.blob_frame_size, 4)
  local frame_size = words < 1 << 31 and 8 * words or 0 -- It is 0 or -1 for a stub whose frames vary.
  if copied(settings.blob_header_size, 2) == settings.sizeof_nmethod then
    nmethod = blob
    step_compiled(frame_size)
  else
    step_stub(blob, frame_size)
  end
end
if between_frames then return walk.resume(caller_ip, caller_sp, caller_fp) end

-- The key of a function must change when the JVM reuses its memory. Compile ids do. An interpreted method is
-- told by its class's name, to which the JVM gives a random hash.
local function class_name(pool) return read(read(pool + settings.pool_holder) + settings.klass_name) end
local identity, offset, valid = stub_name, 0, true
if nmethod ~= 0 then
  identity, offset = compile_id, ip - nmethod
  valid = offset > 0 and offset < 1 << 30
elseif stub_name == 0 and ip ~= settings.call_stub_return then
  local const = read(method + settings.method_const)
  copy(const, settings.sizeof_const)
  local class = class_name(copied(settings.const_pool))
  -- Classes from the shared archive are never unloaded, and their names may not be paged in yet.
  local hash = inside(class, settings.shared_low, settings.shared_high) and 0 or read(class + settings.symbol_hash, 2)
  -- This word has the code's size, and then the method's name, signature and number in its class.
  local shape = copied(settings.const_code_size)
  identity = walk.mix(class, hash, shape)
  local code, size = const + settings.sizeof_const, shape & 0xffff
  -- A running method saves r13 only when it calls. A native method has no bytecodes.
  local bytecode = inside(r13, code, code + size) and r13 or saved_bytecode
  if bytecode ~= 0 and size > 0 then offset = bytecode - code end
  valid = class ~= 0 and inside(offset, 0, size + 1)
end

valid = valid and readable
if valid then
  local key = walk.mix(walk.process(), method, nmethod, identity)
  local number = walk.find(key)
  if number == 0 then
    -- hotspot.go has the meaning of these words and parts.
    local const = method ~= 0 and read(method + settings.method_const) or 0
    local pool = read(const + settings.const_pool)
    local function constant(field)
      local index = read(field, 2)
      return index ~= 0 and read(pool + settings.sizeof_pool + 8 * index) or 0
    end
    local function size_of(symbol) return settings.symbol_body + read(symbol + settings.symbol_length, 2) end
    local STUB_NAME_SIZE = 64
    local class, name, name_size, file, hidden = 0, stub_name, STUB_NAME_SIZE, 0, 0
    if method ~= 0 then
      class = class_name(pool)
      name, file = constant(const + settings.const_name), constant(pool + settings.pool_source_file)
      name_size = size_of(name)
      local flags = read((settings.hidden_in_method == 1 and method or const) + settings.hidden_flags, 2)
      hidden = math.min(flags & settings.hidden_mask, 1)
    end
    number = walk.define(key, {const, class, name, file, nmethod, compile_id << 1 | hidden},
      const, 8 * read(const + settings.const_size, 4), class, size_of(class), name, name_size, file, size_of(file))
  end
  walk.push(number, offset << 1 | (interrupted and 1 or 0))
end

-- A method always returns to the JVM's code. Only a stub can return to native code.
if valid and caller_sp > sp - 16 and (is_code(caller_ip) or method == 0 and caller_ip ~= 0) then
  return walk.resume(caller_ip, caller_sp, caller_fp)
end
walk.incomplete()
return walk.stop()
