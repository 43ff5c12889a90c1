package main

import "slices"

// A command is what follows "gtr".
type command struct {
	name, operands, summary string
	flags                   []string // by their long names
	// takesScript says that an operand is a script, which may have options. As many
	// plain operands as operandsFirst come before it, and then it is optional.
	takesScript   bool
	operandsFirst int
	takesCommand  bool // one to trace, after --; takesScript implies it
	run           func(*invocation) (status int, err error)
	// examples each have a command line, a tab, and what it does.
	examples []string
}

func commands() []command {
	describing := []string{"vmlinux", "btf", "verbose"}
	scoping := slices.Concat([]string{"pid", "all", "cgroup", "no-inherit", "user", "duration", "buffer", "quiet"}, describing)
	tracing := slices.Concat(scoping, []string{"timestamps", "stats", "max-overhead"}, outputFlagNames())
	compiling := slices.Concat(scoping, []string{"eval"})
	const script = "SCRIPT|TOOL|-e CODE [script options]"
	replaying := replayCommand()
	replaying.operandsFirst, replaying.examples = 1, []string{
		"gtr replay run.data script.lua\tthe script's output for that run",
		"gtr replay perf.data --save cpu.svg\ta flame graph of what perf recorded",
	}
	return []command{{
		name: "run", operands: script + " [-- COMMAND...]", summary: "Run a script, a tool, or a compiled BPF file",
		flags: append(tracing, "eval"), takesScript: true, run: runScript, examples: []string{
			"gtr run syscount -- make\ta tool, on a command",
			"gtr run -p 181 -d 10s script.lua\ta script, on a process, for a time",
			"gtr run - < script.lua\ta script from standard input",
		},
	}, {
		name: "probe", operands: "SITE 'BODY' [-- COMMAND...]", summary: "Run one probe, whose body has args and ret",
		flags: tracing, takesCommand: true, run: oneLiner("probe", "args, ret"), examples: []string{
			"gtr probe syscall:openat 'count(comm())' -- make\twho opens files",
			"gtr probe syscall:execve 'print(argv(args.argv))'\teach new program",
			"gtr probe sysret:read 'hist(ret)' -p 181\tthe sizes of reads",
		},
	}, {
		name: "span", operands: "SITE 'BODY' [-- COMMAND...]", summary: "Time calls, with a body that has args, ret and ns",
		flags: tracing, takesCommand: true, run: oneLiner("span", "args, ret, ns"), examples: []string{
			"gtr span syscall:fsync 'hist(ns // 1000)'\tlatency in microseconds",
			"gtr span 'syscall:*' 'sum(ns, func())' -- make\ttime in each system call",
		},
	}, {
		name: "repl", operands: "[-- COMMAND...]", summary: "Add probes and look at results while tracing goes on",
		flags: tracing, takesCommand: true, run: runREPL, examples: []string{
			"gtr\tthe whole system",
			"gtr repl -p 181\tone process",
			"gtr repl -- make\ta command, which waits for the first probe",
		},
	}, {
		name: "list", operands: "[PATTERN | 'struct NAME']", summary: "List sites and their arguments, or show a type",
		flags: append(describing, "pid"), run: list, examples: []string{
			"gtr list 'tracepoint:sched:*'\ta group of tracepoints",
			"gtr list -v syscall:openat\ta site's arguments",
			"gtr list 'struct file'\ta kernel type",
		},
	}, {
		name: "tools", operands: "[NAME]", summary: "List the tools, or show the source of one", run: tools, examples: []string{
			"gtr tools\tall of them, by area",
			"gtr tools opensnoop > mine.lua\ta copy to change",
		},
	}, {
		name: "check", operands: script, summary: "Compile a script, and attach nothing",
		flags: compiling, takesScript: true, run: checkScript, examples: []string{"gtr check script.lua\tsilent if it compiles"},
	}, {
		name: "dump", operands: script, summary: "Show a script's BPF beside its lines",
		flags: compiling, takesScript: true, run: dumpScript, examples: []string{"gtr dump opensnoop\ta tool's maps and programs"},
	}, replaying, testCommand(), {
		name: "info", summary: "Show what this kernel and these privileges allow",
		flags: describing[:2], run: info, examples: []string{"sudo gtr info\twhat root can trace here"},
	}, {
		name: "completion", operands: "bash|zsh|fish", summary: "Write the script for a shell's Tab completion", run: completion, examples: []string{
			"source <(gtr completion bash)\tin ~/.bashrc",
			"source <(gtr completion zsh)\tin ~/.zshrc, after compinit",
			"gtr completion fish | source\tin config.fish",
		},
	}, {
		name: "definitions", operands: "[FOLDER]", summary: "Write gtr's API out for the Lua language server", run: definitions, examples: []string{
			"gtr definitions ~/.local/share/gtr\twith the library's modules",
			"gtr definitions > gtr.meta.lua\tthe builtins alone",
		},
	}, {
		name: "man", operands: "[FOLDER]", summary: "Write the man pages", run: man, examples: []string{
			"gtr man | man -l -\tread the main page",
			"gtr man /usr/local/share/man\tinstall them all",
		},
	}, {
		name: "version", summary: "Show gtr's version", run: version, examples: []string{"gtr version\twith its Go and its architecture"},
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
