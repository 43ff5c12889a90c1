package builtin

import (
	"fmt"

	"gtr/compiler/types"
)

// The sizes that builtins read unless the script gives another.
const (
	// DefaultString is for strings and buffers, in bytes.
	DefaultString = 256
	// defaultLongString is for command lines and paths, in bytes.
	defaultLongString = 1024
	// DefaultCallData is for the buffers of a captured system call, in bytes.
	DefaultCallData = 32
	// StackDepth is the default depth of a stack in frames, and the greatest of a kernel stack.
	StackDepth = 127
	// SampleStackDepth is the depth of a sample's user stack. Python and Java often have more frames than
	// StackDepth, and a record pays only for those that it has, whereas a key pays for its whole depth.
	SampleStackDepth = 255
	// MaxUserStackDepth is the greatest depth that a script can ask of a user stack.
	MaxUserStackDepth = 1023
)

// Groups returns the builtins in the order of the reference.
func Groups() []Group {
	return []Group{
		{"Tracing", tracing()}, {"State", state()}, {"The current task and site", context()},
		{"Memory and C data", memory()}, {"Functions and their calls", code()}, {"System calls as text", syscalls()},
		{"Lua's library in probes", standard()},
	}
}

func tracing() []Builtin {
	site, fn, seconds := required("site", "gtr.Sites"), required("fn", function), required("seconds", "number|string")
	name := required("name", text)
	return []Builtin{
		onHost("probe", takes(site, required("fn", "gtr.ProbeFunction"), optional("opts", "gtr.ProbeOptions")).gives("gtr.Probe"),
			"Runs `fn(args)` in the kernel each time that the site fires. At a return site it runs `fn(args, ret)`."),
		onHost("span", takes(required("site", "gtr.Sites|gtr.SpanEnds"), required("fn", "gtr.SpanFunction"), optional("opts", "gtr.SpanOptions")).gives("gtr.Probe"),
			"Pairs the entry of each call with its return, and runs `fn(args, ret, ns, saved)` in the kernel at the return. `ns` is how long the call took. "+
				"With `{from = SITE, to = SITE}`, it times from one site to another."),
		onHost("sample", takes(site, optional("opts", "gtr.SampleOptions")).gives("gtr.Probe"),
			"Takes a perf sample each time that the site fires. The options include `filter`, `on`, `stacks` and `scope`."),
		onHost("probes", takes().gives("gtr.Probe[]"),
			"Returns the handles of all probes, in the order in which they were declared."),
		onHost("counter", takes(required("event", text)).gives("gtr.Counter"),
			"Creates a counter of a perf event. Its `:read()` gives the current thread's count in a probe, and the total for all that is traced in host code."),
		onHost("object", takes(required("path", text)).gives("table<string,any>"),
			"Loads a compiled BPF ELF file, attaches its programs, and returns a table of its maps by name."),
		onHost("event", takes(name, optional("opts", "gtr.EventOptions")).gives("gtr.Event"),
			"Creates an event. Probes send it with `:emit`, and host code handles it with `:on`."),
		onHost("on_start", takes(fn),
			"Runs `fn` when all probes are attached, before the traced command starts."),
		onHost("on_exit", takes(fn),
			"Runs `fn` when tracing ends, after all events have been handled."),
		onHost("every", takes(seconds, fn),
			"Runs `fn` at the end of each interval, and once more when tracing ends, for the unfinished interval. The interval is a number of seconds, or a string with a unit such as `\"2m\"`."),
		onHost("after", takes(seconds, fn),
			"Runs `fn` once after a delay, unless tracing has ended by then. The delay is written as for `every`."),
		onHost("option", takes(name, required("default", "boolean|number|string|nil"), required("help", text+orNil), optional("unit", text)).gives(anything),
			"Declares the command-line option `--name` and returns its value. The option has the type of its default. "+
				"If a number has a `unit` (`s`, `ms`, `us`, `ns` or `bytes`), the user may write it with a suffix, as in `2m` or `64K`."),
		onHost("target", takes().gives(integer+orNil),
			"Returns the pid of the traced process, or nil if there is none."),
		onHost("target_program", takes().gives(text+orNil),
			"Returns a path of the traced process's program, for use in a site, or nil if there is no such process."),
		onHost("scoped", takes().gives(boolean),
			"Returns whether tracing is limited by a command, `-p`, `--cgroup`, `--container`, `--pod` or `--unit`."),
		onHost("losses", takes().gives("gtr.Losses"),
			"Returns how much has been lost so far, as a table with a count for each cause."),
		onHost("walltime", takes(required("ns", integer)).gives(number),
			"Converts a time from `now()` to seconds since the Unix epoch."),
		onHost("strftime", takes(required("format", text), required("ns", integer)).gives(text),
			"Formats a time from `now()` as `os.date` does. Also, `%f` gives microseconds, `%N` nanoseconds, `%3N` three digits of the second, and `%s` Unix seconds."),
		onHost("kernel.has_site", takes(required("site", text)).gives(boolean),
			"Returns whether a site's name or pattern matches anything on this kernel."),
		anywhere("kernel.has_field", takes(required("type", text), required("field", text)).gives(boolean),
			"Returns whether a struct or union of this kernel has the field. Name a nested field with dots, as in `\"a.b\"`."),
		anywhere("kernel.enum", takes(name).gives(integer+orNil),
			"Returns the value of an enum constant of this kernel, or nil if there is none of that name."),
		onHost("kernel.constants", takes(required("type", text)).gives(table),
			"Returns the constants of one of this kernel's enums, as a table that maps names to numbers and numbers to names."),
		onHost("kernel.page_size", takes().gives(integer), "Returns the size of a page of memory in bytes."),
		onHost("output.is_json", takes().gives(boolean),
			"Returns whether results are written as JSON."),
		onHost("output.by_container", takes().gives(boolean), "Returns whether `--by-container` was given."),
		onHost("output.stack_file", takes().gives(text+orNil),
			"Returns the name of the file in which `--save` puts the stacks of aggregations, if that may take the place of printing them. It is nil with `-f json` or `-o`."),
		onHost("output.record", takes(name, required("fields", table), optional("event", table)),
			"Writes a table to the output. With `-f json` it is a typed JSON record, and otherwise a line of its fields. "+
				"Given an event, the JSON is that of an event with the same time, ids and site."),
		onHost("output.timeline", takes(name).gives("gtr.Timeline"+orNil),
			"Returns a timeline for the script to fill, or nil if `--save` names neither a `.pftrace` file nor one for stacks. `name` is the title of its flame graph."),
		onHost("output.write", takes(required("text", text)),
			"Writes text to the output as it is, also with `-f json`. It is for a script that makes its own JSON, and gtr then reports losses only on standard error."),
		onHost("terminal.size", takes().gives(integer+orNil, integer+orNil),
			"Returns the number of columns and rows of the terminal that results go to, or nil if they go elsewhere."),
		onHost("terminal.redraw", takes(),
			"Makes the next output replace what is on the screen. It does nothing if results do not go to a terminal."),
		anywhere("print", takes(variadic("", anything)),
			"Prints its arguments, separated by tabs. In host code it also draws maps and aggregations."),
		anywhere("printf", takes(required("format", text), variadic("", anything)),
			"Prints formatted text. It takes the conversions of `string.format`, and also `%u` for an unsigned integer."),
		anywhere("exit", takes(optional("status", integer)),
			"Stops tracing, and does not return to the function that called it. `status` becomes gtr's exit status."),
		anywhere("now", takes().gives(integer),
			"Returns the time of CLOCK_MONOTONIC in nanoseconds."),
	}
}

func state() []Builtin {
	const stateOptions Type = "gtr.StateOptions"
	keys, a := variadic("key", anything), required("a", aggregation)
	container := required("a", aggregation+"|table")
	ofValues := func(name string, options Type, what string) Builtin {
		return declare(name, Both,
			"In host code, creates an aggregation that keeps "+what+". In a probe, adds `v` under the given keys to such an aggregation, which belongs to this call in the script.",
			takes(optional("opts", options)).gives(aggregation), takes(required("v", integer), keys))
	}
	return []Builtin{
		onHost("map", takes(optional("opts", "gtr.MapOptions")).gives(table),
			"Creates a table that both probes and host code can read and write."),
		onHost("shared", takes(required("fields", table), optional("opts", stateOptions)).gives(table),
			"Creates a record with the given fields, which both probes and host code can read and write."),
		declare("count", Both,
			"In host code, creates an aggregation that counts. In a probe, adds 1 under the given keys to such an aggregation, which belongs to this call in the script.",
			takes(optional("opts", stateOptions)).gives(aggregation), takes(keys)),
		ofValues("sum", stateOptions, "the sum of its values"),
		ofValues("min", stateOptions, "the least of its values"),
		ofValues("max", stateOptions, "the greatest of its values"),
		ofValues("avg", stateOptions, "the average of its values"),
		ofValues("stats", stateOptions, "the count, sum, min, max and avg of its values"),
		ofValues("hist", "gtr.HistOptions", "a histogram of its values"),
		onHost("value", takes(a).gives(anything),
			"Returns the value of an aggregation that has no keys."),
		onHost("rows", takes(container, optional("opts", "gtr.RowsOptions")).gives("gtr.Row[]"),
			"Returns the entries of a map or aggregation as a list of `{key =, value =}`, with the largest value first. The options are `top`, `by` and `containers`."),
		onHost("clear", takes(container),
			"Removes all entries from a map or aggregation."),
		onHost("drain", takes(a).gives(aggregation),
			"Returns a snapshot of an aggregation and resets the aggregation, in one step, so that no update is lost between the two."),
	}
}

func context() []Builtin {
	const ofTask = " of the current task, or of the given `struct task_struct *`."
	const inNamespace = " The id is the one in gtr's pid namespace, and is 0 for a task outside that namespace."
	task := optional("task", cValue)
	depth := func(limit int64) Param { return size("depth", limit).orElse(Int(StackDepth)) }
	stack := func(which string) string {
		return fmt.Sprintf("Returns the %s stack, or its innermost `depth` frames. A stack has at most %d frames", which, StackDepth)
	}
	return []Builtin{
		inProbes("pid", takes(task).gives(integer), "Returns the process id"+ofTask+inNamespace),
		inProbes("tid", takes(task).gives(integer), "Returns the thread id"+ofTask+inNamespace),
		inProbes("ppid", takes(task).gives(integer), "Returns the process id of the parent"+ofTask),
		inProbes("uid", takes(task).gives(integer), "Returns the real user id"+ofTask),
		inProbes("gid", takes(task).gives(integer), "Returns the real group id"+ofTask),
		inProbes("comm", takes(task).gives(text), "Returns the command name"+ofTask),
		inProbes("cgroup", takes(task).gives(integer), "Returns the id of the version 2 cgroup"+ofTask+" That id is the inode number of the cgroup's directory."),
		anywhere("cgroup_path", takes(required("id", integer)).gives("gtr.CgroupPath"),
			"Marks a cgroup's id, so that it is printed as the cgroup's path. Host code gets the path as a string, or nil if it is not known."),
		inProbes("container", takes(task).gives("gtr.Container"),
			"Returns the container of the current task, or of the given `struct task_struct *` or `struct cgroup *`. It is printed as its name."),
		inProbes("charge_to", takes(required("c", "gtr.Container"+orNil)),
			"Under `--by-container`, puts the rest of this firing's events and additions under the container `c`, and not under the current task's. nil stands for the host."),
		inProbes("cpu", takes().gives(integer), "Returns the number of the CPU that the probe runs on."),
		inProbes("in_interrupt", takes().gives(boolean),
			"Returns whether the CPU is serving a hard or soft interrupt, in which the current task has no part. "+
				"It is always false on an x86-64 kernel that was built without `CONFIG_KALLSYMS_ALL`."),
		inProbes("task", takes().gives(cValue), "Returns the current task as a `struct task_struct *`."),
		inProbes("traced", takes(required("task_or_tid", cValue).shownAs("task | tid")).gives(boolean),
			"Returns whether a thread is among those being traced. Give its `struct task_struct *` or its thread id."),
		inProbes("holding", takes(task).gives(integer+orNil),
			"Returns how many calls of spans with `hold` the current thread, or a task, is inside. It returns nil if there are none."),
		inProbes("site", takes().gives(text), "Returns the full name of the site that fired, with any wildcard filled in."),
		inProbes("func", takes().gives(text), "Returns only the name of the function, system call or event that fired."),
		inProbes("reg", takes(required("name", text)).gives(integer),
			"Returns the value of a CPU register. It works at kprobes, kretprobes, uprobes, system calls and timers."),
		inProbes("kstack", takes(depth(StackDepth)).gives("gtr.Stack"), stack("kernel")+"."),
		inProbes("ustack", takes(depth(MaxUserStackDepth)).gives("gtr.Stack"),
			fmt.Sprintf("%s, unless `depth` raises that limit, to at most %d.", stack("user"), MaxUserStackDepth)),
		inProbes("within", takes(required("addr", cValue), required("text", text).shownAs(`"[FILE:]FUNC"`)).gives(boolean),
			"Returns whether an address lies in the code of a function. FUNC may contain wildcards."),
		inProbes("serial", takes().gives(integer),
			"Returns 1 the first time, then 2, and so on, with no number given twice on any CPU. Each call in the script counts by itself."),
		inProbes("signal", takes(required("name", "string|integer")),
			"Sends a signal, given as in `\"TERM\"` or by its number, to the current process. It needs `--unsafe`."),
		inProbes("override", takes(required("value", integer)),
			"Makes the system call or kernel function fail with a negative error number, without running it. It needs `--unsafe`."),
		inProbes("random", takes().gives(integer), "Returns a pseudo-random integer from 0 to 2^32 - 1."),
	}
}

func memory() []Builtin {
	const unreadable = " Returns nil if the memory cannot be read."
	p, most, typ, field := required("p", cValue), size("max", types.MaxString), required("type", text), required("field", text)
	addr, x, variable := required("addr", cValue), required("x", integer), required("name", text).shownAs(`"[FILE:]NAME"`)
	truncated := func(bytes int) string {
		return fmt.Sprintf(" It is truncated to `max` bytes, which is %d by default and at most %d.", bytes, types.MaxString)
	}
	return []Builtin{
		anywhere("str", takes(p, most.orElse(Int(DefaultString)), optional("len", integer)).gives(text+orNil),
			"Reads the NUL-terminated string at an address."+truncated(DefaultString)+" Given `len`, it ends after that many bytes even without a NUL, and is then complete."+unreadable),
		anywhere("buf", takes(p, required("len", integer), most).gives(text+orNil),
			fmt.Sprintf("Reads `len` bytes at an address as a string. It is truncated to `max` bytes, which is at most %d. "+
				"By default `max` is `len` if that is a constant, and otherwise %d.", types.MaxString, DefaultString)+unreadable),
		inProbes("argv", takes(optional("p", cValue), most.orElse(Int(defaultLongString))).gives(text+orNil),
			"Reads a NULL-terminated array of strings, and joins them with spaces into one string. "+
				"Without `p`, it reads the command line of the current process."+truncated(defaultLongString)),
		inProbes("path", takes(required("file", cValue), most.orElse(Int(defaultLongString))).gives(text+orNil),
			"Returns the path of a `struct file *`, a `struct path` or a `struct dentry *`."+truncated(defaultLongString)),
		inProbes("vma", takes(addr).gives(cValue),
			"Returns the `struct vm_area_struct *` of the current process's mapping at an address, or nil if nothing is mapped there."),
		inProbes("try", takes(required("expr", anything), optional("fallback", anything)).gives(anything),
			"Returns the value of the expression, or nil if evaluating it would cause a fault. Given a `fallback`, it returns that instead, and still counts the fault."),
		anywhere("cast", takes(typ, required("x", cValue)).gives(cValue),
			"Converts an integer, a pointer, a boolean or a struct that was passed in registers to a C type. Casting 0 to a pointer gives nil, and casting nil to an integer gives 0."),
		anywhere("sizeof", takes(typ).gives(integer), "Returns the size of a C type in bytes."),
		anywhere("offsetof", takes(typ, field).gives(integer),
			"Returns the offset of a field in bytes. Name a nested field with dots, as in `\"a.b\"`."),
		anywhere("container_of", takes(p, typ, field).gives(cValue),
			"Takes a pointer to a field of a struct, and returns a pointer to that struct."),
		anywhere("kaddr", takes(required("name", text)).gives(cValue), "Returns the address of a kernel symbol."),
		declare("kvar", Both,
			"Reads a variable of the kernel. Give its `type` if the kernel's BTF does not have it. For a per-CPU variable, host code must give the `cpu`.",
			takes(required("name", text), optional("type", text+orNil), optional("cpu", integer)).gives(cValue), takes(required("name", text), optional("type", text)).gives(cValue)),
		onHost("kernel.task", takes(optional("pid", integer)).gives(cValue+orNil),
			"Returns the `struct task_struct *` of a process in the live kernel, or nil if there is none. By default it is gtr's own."),
		onHost("kernel.list", takes(required("head", cValue), typ, field).gives(function),
			"Iterates over a list in the live kernel, given its `list_head` or `hlist_head`, the type of its entries, and their field that links them."),
		inProbes("uaddr", takes(variable).gives(cValue), "Returns the address of a symbol of a user program or library in the current process."),
		inProbes("uvar", takes(variable, optional("type", text)).gives(cValue),
			"Reads a global or thread-local variable of a user program or library. Give its `type` if there is no DWARF for it."),
		anywhere("deref", takes(p, optional("depth", integer).orElse(Int(0))).gives(anything),
			"Copies what a pointer points to, for printing or emitting. It follows the pointers in that to the given depth, which is 0 by default. Host code gets a table."),
		anywhere("nameof", takes(required("x", cValue), optional("type", text)).gives(text),
			"Returns the name of an enum's value, or of a tracepoint field's value or flags. For a plain integer, and in host code, give the enum as `type`."),
		anywhere("cdef", takes(required("declarations", text)).gives("table<string,integer>"),
			"Declares C structs, unions, enums, typedefs and macros for the code that follows, and returns a table of their integer constants."),
		inProbes("ksym", takes(addr).gives("gtr.Symbol"), "Marks an address as kernel code, so that it is printed as a symbol's name."),
		inProbes("usym", takes(addr).gives("gtr.Symbol"), "Marks an address as code of the current process, so that it is printed as a symbol's name."),
		onHost("frame_of", takes(required("symbol", text)).gives("gtr.Frame"+orNil), "Returns the parts of a symbol that a probe has sent, or nil for any other text."),
		inProbes("ip", takes(required("x", cValue)).gives("gtr.Address"),
			"Makes an IP address from a 32-bit field in network byte order, a string of 4 or 16 bytes, or an `in6_addr`."),
		inProbes("ntohs", takes(x).gives(integer), "Converts the low 16 bits from network byte order to the host's."),
		inProbes("ntohl", takes(x).gives(integer), "Converts the low 32 bits from network byte order to the host's."),
	}
}

// addedToLua names the functions of standard that are gtr's additions to Lua's library.
func addedToLua() []string { return []string{"string.startswith", "string.endswith"} }

// standard has the part of Lua's library that probes can call. Each text says what a probe can do with it.
func standard() []Builtin {
	const loops = "In a probe it works only in a `for` loop, over a record or a table from outside the probe."
	s, x, v, t := required("s", text), required("x", integer), required("v", anything), required("t", table)
	message, needle, more := optional("message", text), required("text", text), variadic("", integer)
	return []Builtin{
		inLibrary("assert", takes(v, message.orElse(Text("an assertion failed"))).gives(anything),
			"In a probe, causes a fault if `v` is nil or false. The message must be a constant."),
		inLibrary("error", takes(message.orElse(Text("error() was called"))),
			"In a probe, causes a fault. The message must be a constant."),
		inLibrary("ipairs", takes(t).gives(function), "Iterates over the items of a list. "+loops),
		inLibrary("pairs", takes(t).gives(function), "Iterates over all keys and values. "+loops+" It also walks a `map()`."),
		inLibrary("select", takes(required("n", "integer|string"), variadic("", anything)).gives(anything),
			"Returns its arguments from number `n` on, or their count if `n` is `\"#\"`. In a probe, `n` must be a constant."),
		inLibrary("type", takes(v).gives(text),
			"Returns the name of a value's type. In a probe it takes nil, a boolean, a number, a string, a record, a table or a function."),
		inLibrary("tostring", takes(v).gives(text),
			"Converts a value to a string. In a probe it takes nil, a boolean, an integer or a string."),
		inLibrary("math.abs", takes(x).gives(integer), "Returns the absolute value. In a probe it takes an integer."),
		inLibrary("math.min", takes(x, more).gives(integer), "Returns the least of its arguments. In a probe they are integers."),
		inLibrary("math.max", takes(x, more).gives(integer), "Returns the greatest of its arguments. In a probe they are integers."),
		inLibrary("math.floor", takes(required("x", number)).gives(integer), "Rounds down. In a probe it takes an integer or a constant."),
		inLibrary("math.ceil", takes(required("x", number)).gives(integer), "Rounds up. In a probe it takes an integer or a constant."),
		inLibrary("math.ult", takes(required("a", integer), required("b", integer)).gives(boolean),
			"Returns whether `a` is less than `b` when both are read as unsigned integers."),
		inLibrary("string.len", takes(s).gives(integer), "Returns the length of a string in bytes."),
		inLibrary("string.sub", takes(s, required("i", integer), optional("j", integer).orElse(Int(-1))).gives(text),
			"Returns the part of a string from position `i` to position `j`, or to its end."),
		inLibrary("string.byte", takes(s, optional("i", integer).orElse(Int(1)), optional("j", integer)).gives(integer+orNil),
			"Returns the byte at position `i`, or nil if there is none. A probe can take the bytes from `i` to `j` if both are constants."),
		// Lua lets the last two be left out. The signature shows them, since a probe has no patterns.
		inLibrary("string.find", takes(s, needle, required("init", integer).orElse(Int(1)), required("plain", boolean).shownAs("true")).gives(integer+orNil, integer+orNil),
			"Returns the positions at which `text` starts and ends in `s`, or nil if it is not there. A probe can search only for plain text."),
		inLibrary("string.startswith", takes(s, needle).gives(boolean), "Returns whether `s` starts with `text`."),
		inLibrary("string.endswith", takes(s, needle).gives(boolean), "Returns whether `s` ends with `text`."),
		inLibrary("string.unpack", takes(required("format", text), s, optional("pos", integer).orElse(Int(1))).gives(anything),
			"Decodes binary data. In a probe the format must be a constant, and may hold integers, strings and padding."),
	}
}
