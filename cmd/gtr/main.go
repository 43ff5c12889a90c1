// Gtr is a Linux tracer that is scripted in Lua.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/option"
	"gtr/runtime/terminal"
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

// withCommand puts in the command that is meant where none is given.
func withCommand(words []string) []string {
	switch {
	case len(words) == 0 && hasInput():
		return []string{"run", "-"}
	case terminal.Is(os.Stdin) && (len(words) == 0 || slices.Contains([]string{"-p", "--pid", "-a", "--all", "--"}, words[0]) && !slices.Contains(words, "-e")):
		return append([]string{"repl"}, words...)
	case len(words) == 0 || slices.Contains(commandNames(), words[0]):
		return words
	case words[0] == "-", words[0] == "-e", strings.Contains(words[0], "/") && !option.IsFlag(words[0]):
		return append([]string{"run"}, words...)
	case startsWithShebang(words[0]): // the kernel names a script as it was named to exec
		return append([]string{"run", "./" + words[0]}, words[1:]...)
	}
	return words
}

// hasInput waits until standard input has something to read or ends, unless it is a terminal.
func hasInput() bool {
	if terminal.Is(os.Stdin) {
		return false
	}
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			waiting, err := unix.IoctlGetUint32(0, unix.TIOCINQ)
			return err == nil && waiting > 0
		}
	}
}

// startsWithShebang is false for a tool's name, which no file in the working directory may take.
func startsWithShebang(name string) bool {
	if _, isTool := findTool(name); isTool || name == "help" {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	return strings.HasPrefix(line, "#!") && strings.Contains(line, "gtr")
}

func unknownCommand(name string) error {
	hint := diag.DidYouMean(name, commandNames())
	switch {
	case option.IsFlag(name):
		hint = cmp.Or(option.ForeignHint(name), "flags follow the command, as in: gtr run "+name+" ...")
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
