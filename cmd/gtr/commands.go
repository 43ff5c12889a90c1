package main

import "slices"

// A command is one of gtr's subcommands, such as run or list.
type command struct {
	name, operands, summary string
	flags                   []string // by their long names
	// takesScript says that one operand is a script, which may have options of its own.
	// operandsFirst is the number of plain operands before the script. If there are
	// any, the script is optional.
	takesScript   bool
	operandsFirst int
	takesCommand  bool // it accepts a command to trace after --; takesScript implies this
	run           func(*invocation) (status int, err error)
	// Each example is a command line, a tab, and a description of what it does.
	examples []string
}

func commands() []command {
	describing := []string{"vmlinux", "btf", "verbose"}
	scoping := slices.Concat([]string{"pid", "all", "cgroup", "container", "pod", "unit", "by-container", "no-inherit", "user", "duration", "buffer", "unsafe", "quiet"}, describing)
	tracing := slices.Concat(scoping, []string{"timestamps", "stats", "max-overhead"}, outputFlagNames())
	compiling := slices.Concat(scoping, []string{"eval", "bt"})
	const script = "SCRIPT|TOOL|-e CODE [script options]"
	replaying := replayCommand()
	replaying.operandsFirst, replaying.examples = 1, []string{
		"gtr replay run.data script.lua\trun the script's handlers on a recording",
		"gtr replay perf.data --save cpu.svg\tdraw a flame graph of what perf recorded",
	}
	return []command{{
		name: "run", operands: script + " [-- COMMAND...]", summary: "Run a script, a tool, or a compiled BPF file",
		flags: append(tracing, "eval", "bt"), takesScript: true, run: runScript, examples: []string{
			"gtr run syscount -- make\ttrace a command with a built-in tool",
			"gtr run -p 181 -d 10s script.lua\ttrace a process with a script for 10 seconds",
			"gtr run - < script.lua\tread the script from standard input",
			"gtr run --bt -e 'kprobe:vfs_read { @[comm] = count() }'\trun a one-liner of bpftrace's",
		},
	}, {
		name: "probe", operands: "SITE 'BODY' [-- COMMAND...]", summary: "Run a line of Lua each time that a site fires; it can use args and ret",
		flags: tracing, takesCommand: true, run: oneLiner("probe", "args, ret"), examples: []string{
			"gtr probe syscall:openat 'count(comm())' -- make\tcount file opens by command name",
			"gtr probe syscall:execve 'print(argv(args.argv))'\tprint each program that starts",
			"gtr probe sysret:read 'hist(ret)' -p 181\tshow a histogram of read sizes",
		},
	}, {
		name: "span", operands: "SITE 'BODY' [-- COMMAND...]", summary: "Time calls, and run a line of Lua at each return; it can use args, ret and ns",
		flags: append(slices.Clone(tracing), "to"), takesCommand: true, run: oneLiner("span", "args, ret, ns"), examples: []string{
			"gtr span syscall:fsync 'hist(ns // 1000)'\tshow fsync's latency in microseconds",
			"gtr span 'syscall:*' 'sum(ns, func())' -- make\tadd up the time in each system call",
			"gtr span sysret:accept4 --to syscall:close 'hist(ns)' -p 181\ttime from one site to another",
		},
	}, {
		name: "repl", operands: "[-- COMMAND...]", summary: "Add probes and look at results interactively, while tracing continues",
		flags: tracing, takesCommand: true, run: runREPL, examples: []string{
			"gtr\ttrace the whole system",
			"gtr repl -p 181\ttrace one process",
			"gtr repl -- make\ttrace a command, starting it after the first probe",
		},
	}, {
		name: "list", operands: "[PATTERN | 'struct NAME']", summary: "List the sites that can be probed, or show a kernel type",
		flags: append(describing, "pid", "container", "pod", "unit"), run: list, examples: []string{
			"gtr list 'tracepoint:sched:*'\tlist a group of tracepoints",
			"gtr list -v syscall:openat\tshow a site's arguments",
			"gtr list 'struct file'\tshow a kernel struct and its members",
		},
	}, {
		name: "tools", operands: "[NAME]", summary: "List the tools, or show the source of one", run: tools, examples: []string{
			"gtr tools\tlist all tools by area",
			"gtr tools opensnoop > mine.lua\tcopy a tool in order to change it",
		},
	}, {
		name: "check", operands: script, summary: "Check that a script compiles, without attaching its probes",
		flags: compiling, takesScript: true, run: checkScript, examples: []string{"gtr check script.lua\tprint nothing if it compiles"},
	}, {
		name: "dump", operands: script, summary: "Show the BPF code that each line of a script compiles to",
		flags: slices.Concat(compiling, []string{"passes"}), takesScript: true, run: dumpScript, examples: []string{
			"gtr dump opensnoop\tshow a tool's maps and programs",
			"gtr dump --passes opensnoop\teach step on the way to them",
		},
	}, {
		name: "convert", operands: "SCRIPT.bt|-e PROGRAM [PARAMETER...]", summary: "Print a bpftrace script as Lua",
		flags: slices.Concat([]string{"eval", "bt", "pid", "unsafe", "quiet"}, describing), takesScript: true, run: convert, examples: []string{
			"gtr convert -e 'tracepoint:sched:sched_switch { @[comm] = count() }'\tshow a one-liner in Lua",
			"gtr convert tool.bt > tool.lua\tcarry on with a script in Lua",
		},
	}, replaying, testCommand(), {
		name: "info", summary: "Show what can be traced with this kernel and these privileges",
		flags: describing[:2], run: info, examples: []string{"sudo gtr info\tshow what root can trace on this machine"},
	}, {
		name: "completion", operands: "bash|zsh|fish", summary: "Print the Tab completion script for a shell", run: completion, examples: []string{
			"source <(gtr completion bash)\tput this in ~/.bashrc",
			"source <(gtr completion zsh)\tput this in ~/.zshrc, after compinit",
			"gtr completion fish | source\tput this in config.fish",
		},
	}, {
		name: "definitions", operands: "[FOLDER]", summary: "Write definitions of gtr's API for the Lua language server", run: definitions, examples: []string{
			"gtr definitions ~/.local/share/gtr\twrite the built-in functions and the library's modules",
			"gtr definitions > gtr.meta.lua\twrite only the built-in functions",
		},
	}, {
		name: "man", operands: "[FOLDER]", summary: "Write the man pages", run: man, examples: []string{
			"gtr man | man -l -\tread the main page",
			"gtr man /usr/local/share/man\tinstall all the pages",
		},
	}, {
		name: "version", summary: "Show gtr's version", run: version, examples: []string{"gtr version\tshow the version, the Go version and the architecture"},
	}}
}

func findCommand(name string) (c command, found bool) {
	i := slices.Index(commandNames(), name)
	if i < 0 {
		return command{}, false
	}
	return commands()[i], true
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}
