probe("syscall:*", function() print("enter", func()) end)
probe("sysret:*", function(args, ret) print("exit", func(), ret) end)

sample("tracepoint:sched:sched_switch", {
  scope = "system", -- the switch to a thread happens in another
  filter = function(args) return traced(args.prev_pid) or traced(args.next_pid) end,
  on = function(s) print("switch", s.args.prev_comm, s.args.next_comm) end,
})

local nap = event("nanosleep")
span("kernel:hrtimer_nanosleep", function(args, ret, ns) nap:emit{ slept = ns } end,
  { enter = function(args) nap:emit{ asked = args[1] } end })
