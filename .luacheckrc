-- Written from compiler/builtin by: go generate ./compiler/builtin/...
std = "lua54"
max_line_length = 120

read_globals = {
  "probe", "span", "sample", "probes", "counter", "object", "event",
  "on_start", "on_exit", "every", "after", "option", "target",
  "target_program", "scoped", "losses", "walltime", "strftime", "kernel",
  "output", "terminal", "printf", "exit", "now", "map", "shared", "count",
  "sum", "min", "max", "avg", "stats", "hist", "value", "rows", "clear",
  "drain", "pid", "tid", "ppid", "uid", "gid", "comm", "cgroup",
  "cgroup_path", "container", "charge_to", "cpu", "in_interrupt", "task",
  "traced", "holding", "site", "func", "reg", "kstack", "ustack", "within",
  "serial", "signal", "override", "random", "str", "buf", "argv", "path",
  "vma", "try", "cast", "sizeof", "offsetof", "container_of", "kaddr", "kvar",
  "uaddr", "uvar", "deref", "nameof", "cdef", "ksym", "usym", "frame_of",
  "ip", "ntohs", "ntohl", "code", "frame", "syscall",
  string = { fields = { "startswith", "endswith" } },
}

files["runtime/stack/language"] = { read_globals = { "walk", "settings" } }
