// Gtr is a Linux tracer that is scripted in Lua.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/option"
	"gtr/runtime/tracee"
)

// The exit statuses that are gtr's own.
const (
	statusError = 1
	statusUsage = 2
)

func main() {
	tracee.LaunchIfAsked(os.Args)
	status, err := dispatch(os.Args[1:])
	if err != nil {
		status = report(err)
	}
	os.Exit(status)
}

// A command is what follows "gtr".
type command struct {
	name, operands, summary string
	flags                   []string // by their long names
	// takesScript says that the first operand is a script, which may have options.
	takesScript bool
	run         func(*invocation) (status int, err error)
}

func commands() []command {
	describing := []string{"vmlinux", "btf", "verbose"}
	tracing := slices.Concat([]string{"eval", "pid", "all", "cgroup", "no-inherit", "duration", "buffer", "quiet"}, describing)
	const script = "SCRIPT|TOOL|-e CODE [script options]"
	return []command{
		{name: "run", operands: script + " [-- COMMAND...]", summary: "Run a script, or a built-in tool", flags: slices.Concat(tracing, outputFlagNames()), takesScript: true, run: runScript},
		{name: "check", operands: script, summary: "Compile a script, and attach nothing", flags: tracing, takesScript: true, run: checkScript},
		{name: "dump", operands: script, summary: "Show a script's BPF beside its lines", flags: tracing, takesScript: true, run: dumpScript},
		{name: "list", operands: "[PATTERN | 'struct NAME']", summary: "List sites and their arguments, or show a type", flags: describing, takesScript: false, run: list},
		{name: "tools", operands: "[NAME]", summary: "List the built-in tools, or show the source of one", flags: nil, takesScript: false, run: tools},
		replayCommand(),
		{name: "info", operands: "", summary: "Show what this kernel and these privileges allow", flags: describing[:2], takesScript: false, run: info},
		{name: "version", operands: "", summary: "Show gtr's version", flags: nil, takesScript: false, run: version},
	}
}

func dispatch(words []string) (status int, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = &diag.InternalError{Problem: fmt.Sprint(problem), Dump: string(debug.Stack())}
		}
	}()
	if len(words) == 0 {
		_, _ = fmt.Fprint(os.Stderr, overview())
		return statusUsage, nil
	}
	name, words := words[0], words[1:]
	switch name {
	case "help", "-h", "--help":
		if len(words) == 0 || option.IsFlag(words[0]) || words[0] == "help" {
			return 0, show(overview())
		}
		name, words = words[0], []string{"--help"}
	case "--version", "-V":
		name = "version"
	}
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	if i < 0 {
		return 0, unknownCommand(name)
	}
	call, err := parse(all[i], words)
	switch {
	case err != nil:
		return 0, err
	case call.help && call.script != nil:
		return 0, show(scriptHelp(call))
	case call.help:
		return 0, show(commandHelp(all[i], call.flags))
	}
	return all[i].run(call)
}

func unknownCommand(name string) error {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	hint := diag.DidYouMean(name, names)
	switch {
	case option.IsFlag(name):
		hint = "flags follow the command, as in: gtr run " + name + " ..."
	case strings.HasSuffix(name, ".lua") || slices.Contains(toolNames(), name):
		hint = "did you mean gtr run " + name + "?"
	case hint == "":
		hint = "gtr help lists the commands"
	}
	return &option.UsageError{Problem: fmt.Sprintf("unknown command %q", name), Hint: hint}
}

// show writes results.
func show(text string) error {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return fmt.Errorf("cannot write the results: %w", errors.Unwrap(err))
	}
	return nil
}

// report shows an error, and returns the exit status for it.
func report(err error) (status int) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			status = max(status, report(each))
		}
		return status
	}
	text := "gtr: " + err.Error()
	if inScript, ok := errors.AsType[*diag.Error](err); ok && inScript.At.File != nil {
		text = inScript.Error()
	}
	if bug, ok := errors.AsType[*diag.InternalError](err); ok && bug.Dump != "" {
		text += saveDump(bug)
	}
	_, _ = fmt.Fprintln(os.Stderr, text)
	if errors.As(err, new(*option.UsageError)) {
		return statusUsage
	}
	return statusError
}

// saveDump keeps the details of a bug off the terminal, and says where they are.
func saveDump(bug *diag.InternalError) string {
	file, err := os.CreateTemp("", "gtr-bug-*.txt")
	if err != nil {
		return "\n" + bug.Dump
	}
	_, err = fmt.Fprintf(file, "%s\n%s\n\n%s\n", versionLine(), bug.Problem, bug.Dump)
	if errors.Join(err, file.Close()) != nil {
		return "\n" + bug.Dump
	}
	return " The details for a report are in " + file.Name()
}
