package builtin

// Groups returns the builtins in the order of the reference.
func Groups() []Group {
	return []Group{
		{"Tracing", tracing()}, {"State", state()}, {"The current task and site", context()},
		{"Memory and C data", memory()}, {"Lua's library in probes", standard()},
	}
}

// All returns every builtin.
func All() (all []Builtin) {
	for _, group := range Groups() {
		all = append(all, group.Builtins...)
	}
	return all
}

func tracing() []Builtin {
	return []Builtin{
		{"probe", "(site, fn [, opts])", "gtr.Sites, gtr.ProbeFunction, gtr.ProbeOptions -> gtr.Probe", Host, false, "Runs `fn(args)`, or `fn(args, ret)` at a return, in the kernel each time that a site fires."},
		{"span", "(site, fn [, opts])", "gtr.Sites, gtr.SpanFunction, gtr.SpanOptions -> gtr.Probe", Host, false, "Pairs each call's entry with its return, and runs `fn(args, ret, ns, saved)` in the kernel at the return."},
		{"sample", "(site [, opts])", "gtr.Sites, gtr.SampleOptions -> gtr.Probe", Host, false, "Takes perf samples at a site; `opts` has `filter`, `on`, `stacks` and `scope`."},
		{"probes", "()", "-> gtr.Probe[]", Host, false, "The handles of all probes, in the order of their declaration."},
		{"counter", "(event)", "string -> gtr.Counter", Host, false, "Makes a counter of a perf event; `:read()` is the thread's count in a probe, and the scope's on the host."},
		{"object", "(path)", "string -> table<string,any>", Host, false, "Loads and attaches a compiled BPF ELF file, and returns its maps by name."},
		{"event", "(name)", "string -> gtr.Event", Host, false, "Makes an event, which probes `:emit` and the host handles with `:on`."},
		{"on_start", "(fn)", "function", Host, false, "Runs `fn` once all is attached, before the command starts."},
		{"on_exit", "(fn)", "function", Host, false, "Runs `fn` at the end, after all events."},
		{"every", "(seconds, fn)", "number|string, function", Host, false, "Runs `fn` at each interval, and once more for the last part of one. A string has a unit, as in `2m`."},
		{"after", "(seconds, fn)", "number|string, function", Host, false, "Runs `fn` once, later."},
		{"option", "(name, default, help [, unit])", "string, boolean|number|string|nil, string|nil, string -> any", Host, false, "Declares `--name`, typed by its default, and returns its value. A number that counts in a `unit` (`s`, `ms`, `us`, `ns` or `bytes`) may be typed as `2m` or `64K`."},
		{"target", "()", "-> integer|nil", Host, false, "The traced process's pid, or nil."},
		{"scoped", "()", "-> boolean", Host, false, "Whether a command, -p or --cgroup limits what is traced."},
		{"losses", "()", "-> gtr.Losses", Host, false, "The counts of what was lost so far, by cause."},
		{"walltime", "(ns)", "integer -> number", Host, false, "Turns a time of `now()` into Unix seconds."},
		{"kernel.has_site", "(site)", "string -> boolean", Host, false, "Whether a site or pattern matches anything on this kernel."},
		{"kernel.has_field", "(type, field)", "string, string -> boolean", Both, false, "Whether this kernel's struct or union has a field. Dots lead to an inner one."},
		{"kernel.enum", "(name)", "string -> integer|nil", Both, false, "The value of one of this kernel's enum constants, or nil."},
		{"kernel.constants", "(type)", "string -> table", Host, false, "The constants of one of this kernel's enums, from names to numbers and back."},
		{"output.is_json", "()", "-> boolean", Host, false, "Whether results go out as JSON."},
		{"output.record", "(name, fields)", "string, table", Host, false, "Writes a table as a typed record under -f json, and else as a line of its fields."},
		{"terminal.size", "()", "-> integer|nil, integer|nil", Host, false, "The columns and rows of the terminal that results go to, or nil."},
		{"terminal.redraw", "()", "", Host, false, "Has what is printed next replace the screen; off a terminal, does nothing."},
		{"print", "(...)", "any", Both, false, "Prints values, separated by tabs; on the host, draws maps and aggregations."},
		{"printf", "(format, ...)", "string, any", Both, false, "Prints with the verbs of `string.format`, and `%u`."},
		{"exit", "([status])", "integer", Both, false, "Ends the calling function, and tracing."},
		{"now", "()", "-> integer", Both, false, "CLOCK_MONOTONIC in nanoseconds."},
	}
}

func state() []Builtin {
	return []Builtin{
		{"map", "([opts])", "gtr.MapOptions -> table", Host, false, "Makes a table that probes and the host share."},
		{"shared", "(fields [, opts])", "table, gtr.StateOptions -> table", Host, false, "Makes a record that probes and the host share."},
		{"count", "([opts]) | (key...)", "gtr.StateOptions -> gtr.Aggregation | any", Both, false, "Makes a count; in a probe, adds to the call's own."},
		{"sum", "([opts]) | (v, key...)", "gtr.StateOptions -> gtr.Aggregation | integer, any", Both, false, "Makes a sum; in a probe, adds to the call's own."},
		{"min", "([opts]) | (v, key...)", "gtr.StateOptions -> gtr.Aggregation | integer, any", Both, false, "Makes a minimum; in a probe, adds to the call's own."},
		{"max", "([opts]) | (v, key...)", "gtr.StateOptions -> gtr.Aggregation | integer, any", Both, false, "Makes a maximum; in a probe, adds to the call's own."},
		{"avg", "([opts]) | (v, key...)", "gtr.StateOptions -> gtr.Aggregation | integer, any", Both, false, "Makes an average; in a probe, adds to the call's own."},
		{"stats", "([opts]) | (v, key...)", "gtr.StateOptions -> gtr.Aggregation | integer, any", Both, false, "Makes a count, sum, min, max and avg in one; in a probe, adds to the call's own."},
		{"hist", "([opts]) | (v, key...)", "gtr.HistOptions -> gtr.Aggregation | integer, any", Both, false, "Makes a histogram; in a probe, adds to the call's own."},
		{"value", "(a)", "gtr.Aggregation -> any", Host, false, "The value of an aggregation that has no keys."},
		{"rows", "(a [, opts])", "gtr.Aggregation|table, gtr.RowsOptions -> gtr.Row[]", Host, false, "Lists `{key =, value =}`, largest value first; `opts` has `top` and `by`."},
		{"clear", "(a)", "gtr.Aggregation|table", Host, false, "Empties a map or aggregation."},
		{"drain", "(a)", "gtr.Aggregation -> gtr.Aggregation", Host, false, "Returns a snapshot of an aggregation and resets it, in one step."},
	}
}

func context() []Builtin {
	return []Builtin{
		{"pid", "([task])", "gtr.C -> integer", Probe, false, "The process id, in gtr's pid namespace; 0 outside it."},
		{"tid", "([task])", "gtr.C -> integer", Probe, false, "The thread id, in gtr's pid namespace; 0 outside it."},
		{"ppid", "([task])", "gtr.C -> integer", Probe, false, "The parent's process id."},
		{"uid", "([task])", "gtr.C -> integer", Probe, false, "The real user id."},
		{"gid", "([task])", "gtr.C -> integer", Probe, false, "The real group id."},
		{"comm", "([task])", "gtr.C -> string", Probe, false, "The command name."},
		{"cgroup", "([task])", "gtr.C -> integer", Probe, false, "The id of the cgroup (version 2), which is its folder's inode number."},
		{"cpu", "()", "-> integer", Probe, false, "The CPU's number."},
		{"task", "()", "-> gtr.C", Probe, false, "The current `struct task_struct *`."},
		{"traced", "(task | tid)", "gtr.C -> boolean", Probe, false, "Whether a thread is in scope."},
		{"site", "()", "-> string", Probe, false, "The site that fired, with no wildcard."},
		{"func", "()", "-> string", Probe, false, "The site's function, system call or event name alone."},
		{"reg", "(name)", "string -> integer", Probe, false, "A register, at a kprobe, kretprobe, system call or timer."},
		{"kstack", "([depth])", "integer -> gtr.Stack", Probe, false, "The kernel stack, of at most 127 frames."},
		{"ustack", "([depth])", "integer -> gtr.Stack", Probe, false, "The user stack, of at most 127 frames."},
		{"within", "(addr, \"[FILE:]FUNC\")", "gtr.C, string -> boolean", Probe, false, "Whether an address lies in a function's code; FUNC may have wildcards."},
		{"random", "()", "-> integer", Probe, false, "A pseudo-random integer from 0 to 2^32 - 1."},
	}
}

func memory() []Builtin {
	return []Builtin{
		{"str", "(p [, max])", "gtr.C, integer -> string|nil", Probe, false, "The C string at an address, cut at 256 bytes unless told (up to 4096); nil if unreadable."},
		{"buf", "(p, len [, max])", "gtr.C, integer, integer -> string|nil", Probe, false, "Bytes as a string; a `len` known only at run time is cut at 256 unless told; nil if unreadable."},
		{"argv", "(p [, max])", "gtr.C, integer -> string|nil", Probe, false, "A NULL-ended array of strings, joined by spaces, cut at 1024 bytes unless told."},
		{"path", "(file [, max])", "gtr.C, integer -> string|nil", Probe, false, "The path of a `struct file *`, `struct path` or `struct dentry *`, of 1024 bytes unless told."},
		{"try", "(expr)", "any -> any", Probe, false, "The expression's value, or nil where it would fault."},
		{"cast", "(type, x)", "string, gtr.C -> gtr.C", Probe, false, "An integer, pointer, boolean or struct in registers as a C type; 0 becomes nil and back."},
		{"sizeof", "(type)", "string -> integer", Both, false, "The size of a C type."},
		{"offsetof", "(type, field)", "string, string -> integer", Both, false, "The offset of a field. Dots lead to an inner one."},
		{"container_of", "(p, type, field)", "gtr.C, string, string -> gtr.C", Probe, false, "The struct of which `p` is a field."},
		{"kaddr", "(name)", "string -> gtr.C", Probe, false, "A kernel symbol's address."},
		{"kvar", "(name [, type])", "string, string -> gtr.C", Probe, false, "A kernel variable."},
		{"ksym", "(addr)", "gtr.C -> gtr.Symbol", Probe, false, "A kernel address, which the host shows by name."},
		{"usym", "(addr)", "gtr.C -> gtr.Symbol", Probe, false, "An address in the current process, which the host shows by name."},
		{"ip", "(x)", "gtr.C -> gtr.Address", Probe, false, "An IP address, from a 32-bit field in network order, 4 or 16 bytes, or an `in6_addr`."},
		{"ntohs", "(x)", "integer -> integer", Probe, false, "Swaps the low 16 bits from network order."},
		{"ntohl", "(x)", "integer -> integer", Probe, false, "Swaps the low 32 bits from network order."},
	}
}

func standard() []Builtin {
	return []Builtin{
		{"assert", "(v [, message])", "", Both, true, "A fault, with a constant message, unless `v` is true."},
		{"error", "([message])", "", Both, true, "A fault, with a constant message."},
		{"ipairs", "(t)", "", Both, true, "In a `for`, over a captured table or a record."},
		{"pairs", "(t)", "", Both, true, "In a `for`, over a captured table or a record."},
		{"select", "(n, ...)", "", Both, true, "With a constant `n`, or `\"#\"`."},
		{"type", "(v)", "", Both, true, "Of nil, a boolean, a number, a string, a record, a table or a function."},
		{"tostring", "(v)", "", Both, true, "Of nil, a boolean, an integer or a string."},
		{"math.abs", "(x)", "", Both, true, "Of an integer."},
		{"math.min", "(x, ...)", "", Both, true, "Of integers."},
		{"math.max", "(x, ...)", "", Both, true, "Of integers."},
		{"math.floor", "(x)", "", Both, true, "Of an integer or a constant."},
		{"math.ceil", "(x)", "", Both, true, "Of an integer or a constant."},
		{"math.ult", "(a, b)", "", Both, true, "Compares integers as unsigned."},
		{"string.len", "(s)", "", Both, true, "The length."},
		{"string.sub", "(s, i [, j])", "", Both, true, "Part of a string."},
		{"string.byte", "(s [, i [, j]])", "", Both, true, "A byte, or nil; several where `i` and `j` are constants."},
		{"string.find", "(s, text, init, true)", "", Both, true, "Where plain text starts and ends, or nil."},
		{"string.startswith", "(s, text)", "string, string -> boolean", Both, true, "Whether a string starts with text."},
		{"string.endswith", "(s, text)", "string, string -> boolean", Both, true, "Whether a string ends with text."},
		{"string.unpack", "(format, s [, pos])", "", Both, true, "With a constant format of integers, strings and padding."},
	}
}
