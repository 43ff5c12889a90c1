package main

// The end-to-end tests are testscript files. They can run the programs gtr and workload (see internal/workload),
// and have these commands in addition to testscript's own:
//
//   - need root, need guest [NAME...] and need PROGRAM state what the script requires.
//   - status N PROGRAM ARG... is like exec, but the program must exit with status N.
//   - await FILE [VARIABLE] waits until a file exists, and can set a variable to its content.
//   - signal NAME sends a signal such as INT or KILL to the last background program.
//   - adds PATTERN FILE PERCENT checks numbers in the last output against one that gtr had no part in; see adds_test.go.
//   - serve FOLDER starts a server of debug files on loopback; see debugfiles_test.go.
//   - term, enter, keys, paste, sees, screen and rises drive a real terminal; see terminal_test.go.
//
// The conditions are [guest], [guest:NAME], [mptcp], and [dwarf] for a guest that has its kernel's debug package.
// Lua scripts can require the modules in testdata/lib.
//
// With -short, a script runs only if it has the line "# core" or needs a guest. In guests other than the first,
// that applies only to testdata/kernel, and other scripts need the line "# core, in every guest". A script that
// changes the whole machine has the line "# alone", and no other script runs at the same time. One that depends
// little on the kernel can have the line "# in guests only with -all".

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/internal/workload"
)

func TestMain(m *testing.M) {
	if isCalledBpftrace() { // by a link that a script has made; on PATH that name is the real one
		main()
	}
	testscript.Main(raceWatch{m}, map[string]func(){"gtr": main, "workload": workload.Main})
}

func TestRun(t *testing.T)      { runScripts(t, "testdata/run") }
func TestLanguage(t *testing.T) { runScripts(t, "testdata/language") }
func TestCLI(t *testing.T)      { runScripts(t, "testdata/cli") }
func TestREPL(t *testing.T)     { runScripts(t, "testdata/repl") }
func TestKernel(t *testing.T)   { runScripts(t, "testdata/kernel") }

func runScripts(t *testing.T, folder string) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.txtar"))
	if len(files) == 0 {
		t.Fatalf("no scripts in %s", folder)
	}
	inCore := regexp.MustCompile(`(?m)^(# core|need guest)`)
	if in := guest.Current(); in != "" && in != guest.Kernels()[0].Name && filepath.Base(folder) != "kernel" {
		inCore = regexp.MustCompile(`(?m)^# core, in every guest$`)
	}
	var together []string
	for _, file := range files {
		switch text, err := os.ReadFile(file); {
		case err != nil:
			t.Fatal(err)
		case testing.Short() && !inCore.Match(text):
		case guest.Current() != "" && !*everywhere && bytes.Contains(text, []byte("# in guests only with -all\n")):
		case bytes.Contains(text, []byte("\n# alone\n")):
			t.Run("alone-"+stem(file), func(t *testing.T) { runFiles(t, []string{file}) })
		default:
			together = append(together, file)
		}
	}
	runFiles(t, together)
}

// timeLimit is for a whole folder of scripts.
const timeLimit = 8 * time.Minute

// deadline returns the time by which a folder of scripts must finish. In a guest there is none, since the guest has
// a time limit of its own.
func deadline() time.Time {
	if guest.Current() != "" {
		return time.Time{}
	}
	return time.Now().Add(timeLimit)
}

type testKey struct{}

func runFiles(t *testing.T, files []string) {
	if len(files) == 0 {
		t.Skip("no script is in the core")
	}
	testscript.Run(t, scriptParams(files))
}

func scriptParams(files []string) testscript.Params {
	return testscript.Params{
		Files:              files,
		RequireUniqueNames: true,
		Deadline:           deadline(),
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			library, err := filepath.Abs("testdata/lib")
			env.Setenv("GTR_PATH", library)
			return err
		},
		Condition: func(condition string) (bool, error) {
			switch condition {
			case "dwarf":
				return guest.HasDWARF(), nil
			case "mptcp":
				enabled, _ := os.ReadFile("/proc/sys/net/mptcp/enabled")
				return string(enabled) == "1\n", nil
			}
			word, name, named := strings.Cut(condition, ":")
			if word != "guest" {
				return false, errors.New("unknown condition " + condition)
			}
			return guest.Current() != "" && (!named || guest.Current() == name), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"need":   withoutNegation(1, needCommand),
			"status": withoutNegation(2, statusCommand),
			"await":  withoutNegation(1, awaitCommand),
			"signal": withoutNegation(1, signalCommand),
			"serve":  withoutNegation(1, serveCommand),
			"adds":   withoutNegation(3, addsCommand),
			"term":   withoutNegation(3, openTerminal),
			"enter":  withoutNegation(1, enterLine),
			"keys":   withoutNegation(1, pressKeys),
			"paste":  withoutNegation(1, pasteFile),
			"sees":   awaitScreen,
			"screen": withoutNegation(0, showScreen),
			"rises":  withoutNegation(1, awaitRise),
		},
	}
}

func withoutNegation(leastArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("takes no !, and at least %d arguments", leastArgs)
		}
		run(ts, args)
	}
}

func needCommand(ts *testscript.TestScript, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	switch args[0] {
	case "root":
		need.Root(t)
	case "guest":
		guest.Only(t)
		if len(args) > 1 && !slices.Contains(args[1:], guest.Current()) {
			t.Skipf("is for the guests %v", args[1:])
		}
	default:
		if len(args) > 1 {
			ts.Fatalf("need takes one program")
		}
		if _, err := exec.LookPath(args[0]); err != nil && guest.Current() != "" {
			t.Skipf("this guest has no %s", args[0])
		}
		need.Tool(t, args[0])
	}
}

func statusCommand(ts *testscript.TestScript, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the status is %d, not %s", status, args[0])
	}
}

func eventually(ts *testscript.TestScript, what string, holds func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("waited in vain for %s", what)
		}
	}
}

func awaitCommand(ts *testscript.TestScript, args []string) {
	eventually(ts, args[0], func() bool {
		// A shell creates a file before it writes the value.
		info, err := os.Stat(ts.MkAbs(args[0]))
		return err == nil && (len(args) == 1 || info.Size() > 0)
	})
	if len(args) > 1 {
		ts.Setenv(args[1], strings.TrimSpace(ts.ReadFile(args[0])))
	}
}

func lastInBackground(ts *testscript.TestScript) *os.Process {
	running := ts.BackgroundCmds()
	if len(running) == 0 {
		ts.Fatalf("no program runs in the background")
	}
	return running[len(running)-1].Process
}

func signalCommand(ts *testscript.TestScript, args []string) {
	signal := unix.SignalNum("SIG" + args[0])
	if signal == 0 {
		ts.Fatalf("no signal is named %s", args[0])
	}
	ts.Check(lastInBackground(ts).Signal(signal))
}
