package main

// These testscript commands drive a pseudo-terminal through tmux, and read the screen that it draws:
//
//   - term COLUMNS ROWS LINE runs a shell command line in a new terminal, and prints [status N] when it ends.
//   - enter TEXT types the text and presses Enter.
//   - keys KEY... presses keys, given by tmux's names. Other words are typed as they are.
//   - paste FILE pastes the file's content.
//   - [!] sees REGEXP waits until the screen, including what has scrolled off, matches or does not.
//   - rises REGEXP waits until the number that the last match captures has grown.
//   - screen [-e] copies the screen to stdout, with its colours if -e is given.

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func tmux(ts *testscript.TestScript, args ...string) string {
	command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", ts.Getenv("TERMINAL")}, args...)...)
	command.Dir = ts.MkAbs(".")
	command.Env = []string{"SHELL=/bin/sh", "LANG=C.UTF-8", "HOME=" + ts.Getenv("WORK"), "PATH=" + ts.Getenv("PATH"), "GTR_PATH=" + ts.Getenv("GTR_PATH")}
	output, err := command.CombinedOutput()
	if err != nil {
		ts.Fatalf("tmux %s: %v: %s", args[0], err, output)
	}
	return string(output)
}

func openTerminal(ts *testscript.TestScript, args []string) {
	needCommand(ts, []string{"tmux"})
	folder, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	ts.Check(err)
	socket := filepath.Join(folder, "socket")
	ts.Setenv("TERMINAL", socket)
	ts.Defer(func() {
		_ = exec.Command("tmux", "-S", socket, "kill-server").Run()
		_ = os.RemoveAll(folder)
	})
	tmux(ts, "new-session", "-d", "-x", args[0], "-y", args[1], args[2]+`; echo "[status $?]"; sleep 600`)
}

func enterLine(ts *testscript.TestScript, args []string) {
	tmux(ts, "send-keys", "-l", "--", args[0]+"\r")
}

func pressKeys(ts *testscript.TestScript, args []string) {
	tmux(ts, append([]string{"send-keys", "--"}, args...)...)
}

func pasteFile(ts *testscript.TestScript, args []string) {
	tmux(ts, "load-buffer", args[0], ";", "paste-buffer", "-p")
}

func showScreen(ts *testscript.TestScript, args []string) {
	_, err := ts.Stdout().Write([]byte(screenText(ts, args...)))
	ts.Check(err)
}

func screenText(ts *testscript.TestScript, flags ...string) string {
	return strings.TrimRight(tmux(ts, append([]string{"capture-pane", "-p", "-S", "-"}, flags...)...), "\n")
}

func awaitText(ts *testscript.TestScript, what string, holds func(screen string) bool) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(30 * time.Millisecond) {
		screen := screenText(ts)
		if holds(screen) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("waited in vain for %s; the screen ends with:\n%s", what, screen[max(len(screen)-3000, 0):])
		}
	}
}

func awaitScreen(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 1 {
		ts.Fatalf("takes one pattern")
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	awaitText(ts, args[0], func(screen string) bool { return pattern.MatchString(screen) != negated })
}

func awaitRise(ts *testscript.TestScript, args []string) {
	pattern, first := regexp.MustCompile("(?m)"+args[0]), -1
	awaitText(ts, "a rise of "+args[0], func(screen string) bool {
		all := pattern.FindAllStringSubmatch(screen, -1)
		if all == nil {
			return false
		}
		n, err := strconv.Atoi(all[len(all)-1][1])
		if ts.Check(err); first < 0 {
			first = n
		}
		return n > first
	})
}
