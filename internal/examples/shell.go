package examples

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Command is one command of a block, with the output that the page shows for it.
type Command struct{ Line, Output string }

// Commands splits an sh or console block into commands. A command continues on the next line after a backslash, or
// inside single quotes.
func (b Block) Commands() (commands []Command) {
	goesOn := false
	for line := range strings.Lines(b.Code) {
		typed, prompted := strings.CutPrefix(line, "$ ")
		last := len(commands) - 1
		switch {
		case goesOn:
			commands[last].Line += line
		case b.Language == "sh" && (line == "\n" || line[0] == '#'):
			continue
		case b.Language == "sh" || prompted || last < 0:
			commands, last = append(commands, Command{Line: typed}), last+1
		default:
			commands[last].Output += line
			continue
		}
		code := regexp.MustCompile(`(?m) # [^"\n]*$`).ReplaceAllString(commands[last].Line, "")
		goesOn = strings.HasSuffix(code, "\\\n") || strings.Count(code, "'")%2 == 1
	}
	return commands
}

// A Shell runs the commands of blocks. In it, sudo just runs its command, since the tests are already root.
type Shell struct {
	Dir string
	Env []string // added to this process's environment
	// Prelude runs first, in a private mount namespace.
	Prelude string
}

// Save writes a block to the file that its fence names, if any.
func (s Shell) Save(b Block) error {
	if name := b.Setting("file"); name != "" {
		return os.WriteFile(filepath.Join(s.Dir, name), []byte(b.Code), 0o644)
	}
	return nil
}

const blockTimeLimit = 5 * time.Minute

// Run runs a block's commands in one shell, and compares their statuses and output with the page's.
func (s Shell) Run(ctx context.Context, b Block) error {
	work, err := os.MkdirTemp("", "example-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	commands := b.Commands()
	script := fmt.Sprintf("set -e\n%s\nset +e\nalias sudo=env\n", s.Prelude)
	for i, c := range commands {
		script += fmt.Sprintf("{ %s} >'%s/%d' 2>&1; echo $? >'%[2]s/%[3]d.status'\n", c.Line, work, i)
	}
	problems := []error{s.execute(ctx, script)}
	for i, c := range commands {
		output, _ := os.ReadFile(fmt.Sprintf("%s/%d", work, i))
		status, _ := os.ReadFile(fmt.Sprintf("%s/%d.status", work, i))
		if err := b.checkResult(c, strings.TrimSpace(string(status)), string(output)); err != nil {
			problems = append(problems, fmt.Errorf("%w\n$ %s%s", err, c.Line, output))
		}
	}
	return errors.Join(problems...)
}

func (s Shell) execute(ctx context.Context, script string) error {
	ctx, cancel := context.WithTimeout(ctx, blockTimeLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), s.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if s.Prelude != "" {
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	cmd.WaitDelay = time.Second
	text, err := cmd.CombinedOutput()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Kill what the block left in the background.
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("the shell: %w\n%s", err, text)
	}
	return nil
}

func (b Block) checkResult(c Command, status, output string) error {
	switch {
	case status == "":
		return errors.New("it did not end")
	case (status != "0") != b.Is("fails"):
		return fmt.Errorf("the status is %s", status)
	case b.Language == "console":
		return compare(c.Output, output, b.Is("exact"))
	}
	return nil
}

// A line with just these dots says that the page has left out some of the output.
const more = "..."

// compare checks that each line on the page has the shape of some line of the real output, and the reverse. It
// ignores their order, and unless exact is set their number too, because both vary from run to run.
func compare(shown, actual string, exact bool) error {
	shownShapes, realShapes := shapes(shown, exact), shapes(actual, exact)
	for _, shape := range shownShapes {
		if shape != more && !slices.Contains(realShapes, shape) {
			return fmt.Errorf("the output has no line like %q", shape)
		}
	}
	if slices.Contains(shownShapes, more) {
		return nil
	}
	for _, shape := range realShapes {
		if !slices.Contains(shownShapes, shape) {
			return fmt.Errorf("the page has no line like %q", shape)
		}
	}
	if exact && len(shownShapes) != len(realShapes) {
		return fmt.Errorf("the output has %d lines, not %d", len(realShapes), len(shownShapes))
	}
	return nil
}

// shapes returns the lines of a text with white space normalised, and with N in place of whatever varies from run
// to run.
func shapes(text string, exact bool) (lines []string) {
	varying := `process \d+|\b0x[0-9a-f]+`
	if !exact {
		varying += `|\|[#@ ]*\||\d+(\.\d+)?([nmuµ]?s\b|[KMG]\b)?`
	}
	for line := range strings.Lines(regexp.MustCompile(varying).ReplaceAllString(text, "N")) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}
