package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/cli/option"
	"gtr/runtime/cli/terminal"
)

// withCommand adds the subcommand that a command line implies if it names none. For example, "gtr ./script.lua"
// means gtr run, and "gtr -p 181" on a terminal means gtr repl.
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
	// When a script is run through its #! line, the kernel passes its path as it was given to exec, which may have
	// no slash.
	case startsWithShebang(words[0]):
		return append([]string{"run", "./" + words[0]}, words[1:]...)
	}
	return words
}

// hasInput reports whether a script is being piped to gtr. It waits until standard input has data or ends. For a
// terminal it returns false at once.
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

// startsWithShebang reports whether a file starts with a #! line that names gtr. It is false for the name of a
// tool, so that a file in the working directory can never run in a tool's place.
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
