--- Follows the pages of files from when they are read into the page cache to their first use.
local pages, tool = require("pages"), require("tool")

local pagecache = {}

--- Returns the number of bits that are set, by adding them up in ever wider fields.
local function bit_count(bits)
  bits = bits - (bits >> 1 & 0x5555555555555555)
  bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
  return (bits + (bits >> 4) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56
end

--- Divides a range of a file's pages into groups of 64, and calls `fn(key, bits)` with each group's share of it.
local function each_group(mapping, first, count, fn)
  for group = first >> 6, first + count - 1 >> 6 do
    local from = first - (group << 6)
    fn({ mapping, group }, (1 << math.min(from + count, 64)) - (1 << math.max(from, 0)))
  end
end

--- Calls `fn(file, first, count)` in the kernel after each read through the cache. read, io_uring, AIO, sendfile
--- and splice all end in these two functions.
local function on_read(fn)
  local function start(file, position)
    -- Small reads in a row use their page once.
    return (position == file.f_ra.prev_pos and position + pages.SIZE - 1 or position) // pages.SIZE
  end
  local function finish(file, first, position)
    local count = (position - 1) // pages.SIZE + 1 - first
    if count > 0 then fn(file, first, count) end
  end
  span(tool.first_site("kernel:filemap_read"), function(args, ret, _, first)
    if ret > args.already_read then finish(args.iocb.ki_filp, first, args.iocb.ki_pos) end
  end, { enter = function(args) return start(args.iocb.ki_filp, args.iocb.ki_pos) end })
  span("kernel:filemap_splice_read", function(args, ret, _, first)
    if ret > 0 then finish(args[1], first, args.ppos[0]) end
  end, { enter = function(args) return start(args[1], args.ppos[0]) end, optional = true })
end

---@class pagecache.Handlers Probe functions. Each `count` is in pages, and `file` may be nil for the first two.
---@field readahead fun(file: any, count: integer)               the readahead code starts to read pages
---@field single_read? fun(file: any, count: integer)            a folio is read without it; followed only if given
---@field first_use? fun(file: any, count: integer, ns: integer) pages are first used, `ns` after they were read
---@field hit? fun(file: any, count: integer)                    other pages are used

---@param on pagecache.Handlers
function pagecache.follow(on)
  local unused = map { name = "unused pages", lru = true }

  local function load(mapping, first, count)
    each_group(mapping, first, count, function(key, bits)
      local group = unused[key]
      unused[key] = { bits = bits | (group and group.bits or 0), time = now() }
    end)
  end

  local function use(file, first, count)
    local hits = count
    each_group(file.f_mapping, first, count, function(key, bits)
      local group = unused[key]
      if not group or group.bits & bits == 0 then return end
      local fresh, rest = bit_count(group.bits & bits), group.bits & ~bits
      unused[key] = rest ~= 0 and { bits = rest, time = group.time } or nil
      hits = hits - fresh
      if on.first_use then on.first_use(file, fresh, now() - group.time) end
    end)
    if on.hit and hits > 0 then on.hit(file, hits) end
  end

  probe(tool.first_site("kernel:read_pages"), function(args)
    local batch = args.rac
    if batch._nr_pages == 0 then return end
    load(batch.mapping, batch._index, batch._nr_pages)
    on.readahead(batch.file, batch._nr_pages)
  end)

  if on.single_read then
    probe(tool.first_site("kernel:filemap_read_folio"), function(args)
      local count = pages.in_folio(args.folio)
      load(args.folio.mapping, args.folio.index, count)
      on.single_read(args.file, count)
    end)
  end

  on_read(use)
  pages.on_fault(function(_, file, first, count)
    -- tmpfs has no storage to read from, so its pages are not a cache.
    if count > 0 and file.f_mapping.a_ops.read_folio then use(file, first, count) end
  end)
end

return pagecache
