--- Show the data that is received on Unix sockets.
---
---   gtr run undump -p 181
---
--- @area Network
local linux, report, tool = require("linux"), require("report"), require("tool")
local transfers = require("sockets.transfers")
local options = require("sockets.options")

local has_name, most = tool.name_filter(), options.bytes(64, "show this many bytes of each message")
local received = report.events("receive", { report.PID, report.COMM, { "BYTES", 7, "bytes" }, { "DATA", 0, "data" } })

local ITERATORS = kernel.constants("enum iter_type")
local VECTOR_FIELD = kernel.has_field("struct iov_iter", "__iov") and "__iov" or "iov"

local function is_wanted(sk) return sk.__sk_common.skc_family == linux.af.AF_UNIX and has_name() end

--- Returns the start of a message of `bytes` bytes that was spread over an array of iovecs, from `skip` bytes into it.
local function gather(vector, count, skip, bytes)
  local data, wanted = "", math.min(bytes, most)
  for i = 0, count - 1 do
    local size = math.min(vector[i].iov_len - skip, wanted - #data)
    if size > 0 then data = (data .. (buf(cast("long", vector[i].iov_base) + skip, size, most) or "")):sub(1, most) end
    skip = 0
    if #data >= wanted then break end
  end
  return data
end

local function show(bytes, data) received:emit{ comm = comm(), bytes = bytes, data = data } end

transfers.on_receive_call(function(sk, bytes, memory, size, is_vector)
  if not is_wanted(sk) then return end
  if is_vector then return show(bytes, gather(memory, size, 0, bytes)) end
  show(bytes, buf(memory, math.min(bytes, size, most), most))
end)

local function save_destination(iterator)
  return {
    kind = iterator.iter_type, memory = cast("long", iterator[VECTOR_FIELD]),
    skip = iterator.iov_offset, size = iterator.count, count = iterator.nr_segs,
  }
end

local RECEIVERS = { "unix_stream_recvmsg", "__unix_dgram_recvmsg" }
transfers.on_other_receive(RECEIVERS, save_destination, function(sk, bytes, to)
  if not is_wanted(sk) then return end
  if to.kind == ITERATORS.ITER_IOVEC then
    show(bytes, gather(cast("struct iovec *", to.memory), to.count, to.skip, bytes))
  elseif to.kind == ITERATORS.ITER_UBUF then
    show(bytes, buf(to.memory + to.skip, math.min(bytes, to.size, most), most))
  else
    show(bytes, "") -- The kernel knows a pipe or a registered buffer by its pages, and not by an address.
  end
end)

-- Data that is spliced into a pipe never enters the process's memory, so only its size can be shown.
transfers.on_splice(function(sk, bytes)
  if is_wanted(sk) then show(bytes, "") end
end)
