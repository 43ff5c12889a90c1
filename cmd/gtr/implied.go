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
