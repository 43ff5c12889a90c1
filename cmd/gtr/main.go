// Gtr is a Linux tracer that is scripted in Lua.
//
// This package is only the command line. It parses the words into an invocation, finds the script, and runs one of
// the subcommands in commands.go. Those that run a script get a session and a Lua VM from runtime/cli/host. It may
// import any package of the product except compiler/internal and runtime/internal, and only its tests may import
// the test support in internal.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/linux/tracee"
)

// These are the exit statuses for gtr's own errors. Otherwise the status is the script's or the command's.
const (
	statusError = 1
	statusUsage = 2
)

func main() {
	tracee.LaunchIfAsked(os.Args)
	status, err := dispatch(os.Args[1:])
	if err != nil {
		status = report(os.Stderr, err)
	}
	os.Exit(status)
}

func dispatch(words []string) (status int, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = &diag.InternalError{Problem: fmt.Sprint(problem), Dump: string(debug.Stack())}
		}
	}()
	if isCalledBpftrace() {
		return newAliasInvocation().run(words)
	}
	if words = withCommand(words); len(words) == 0 {
		fmt.Fprint(os.Stderr, overview())
		return statusUsage, nil
	}
	if err := option.RefusePasted(words); err != nil {
		return 0, err
	}
	name, words := strings.TrimSuffix(words[0], "\r"), words[1:] // a #! line may end in CRLF
	switch name {
	case "help", "-h", "--help":
		if len(words) == 0 || option.IsFlag(words[0]) || words[0] == "help" {
			return 0, show(overview())
		}
		if name, words = words[0], []string{"--help"}; !slices.Contains(commandNames(), name) && slices.Contains(toolNames(), name) {
			name, words = "run", []string{name, "--help"}
		}
	case "--version", "-V":
		name = "version"
	case completeCommand:
		return 0, show(completeLine(strings.Join(words, " ")))
	}
	c, found := findCommand(name)
	if !found {
		return 0, unknownCommand(name)
	}
	call, err := parse(c, words)
	switch {
	case err != nil:
		return 0, err
	case call.help && call.script != nil:
		return 0, show(scriptHelp(call))
	case call.help:
		return 0, show(commandHelp(c, call.flags))
	}
	return c.run(call)
}

func unknownCommand(name string) error {
	hint := diag.DidYouMean(name, commandNames())
	switch {
	case option.IsFlag(name):
		hint = cmp.Or(option.ForeignHint(name), "flags follow the command, as in: gtr run "+name+" ...")
	case strings.HasSuffix(name, ".lua") || isBpftraceFile(name, "") || slices.Contains(toolNames(), name):
		hint = "did you mean gtr run " + name + "?"
	case hint == "":
		hint = "gtr help lists the commands"
	}
	return &option.UsageError{Problem: fmt.Sprintf("unknown command %q", name), Hint: hint}
}

// show writes text to standard output.
func show(text string) error {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return fmt.Errorf("cannot write the results: %w", errors.Unwrap(err))
	}
	return nil
}
