local linux = require("linux")
local O_CREAT = 0x40

sample("tracepoint:raw_syscalls:sys_enter", {
  filter = function(args)
    -- The call's third argument starts at byte 33 of the record.
    return args.id == linux.syscall.openat and args.raw:byte(33) & O_CREAT ~= 0
  end,
  on = function(s) printf("%s creates a file with mode %o\n", s.comm, string.unpack("I8", s.raw, 41)) end,
})
