package main

// The scripts in testdata/faults check that gtr leaves the machine and the traced process unharmed when it is
// killed, runs out of resources or is otherwise mistreated. Each script gets its own copy of the program patient,
// built from patient.c, and of the Lua files in that folder. A running patient is the "subject": the process whose
// health is checked. The scripts have these extra commands:
//
//   - patient [MICROSECONDS] starts ./patient serve as the subject, and sets $PID.
//   - adopt makes the process in the file patient.pid the subject.
//   - public sets $OPEN to a folder that has gtr and patient, and that any user can read.
//   - start LINE runs a shell command line in the background, and records the BPF objects that it holds.
//   - send SIGNAL sends a signal to the process that start began.
//   - ends STATUS waits for that process, checks its status, and takes its output as stdout and stderr. It fails if
//     the run has left anything behind, or has harmed the subject.
//   - try STATUS LINE is start followed by ends.
//   - sweep FROM TO REGEXP LINE runs a line with increasing values of $N until it succeeds. Each earlier run must
//     fail with a message that matches. It tries every fourth value, or with -all every value.
//   - says REGEXP waits until the line's standard error matches.
//   - [!] finds REGEXP waits until the list of problems that ends would report matches, or does not.

import (
	"errors"
	testflag "flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"gtr/internal/guest"
	"gtr/internal/need"
)

var (
	floodLength = testflag.Duration("flood", 0, "run TestLong, with a flood of this length")
	processes   = testflag.Int("processes", 100_000, "how many short processes TestLong starts")
)

const (
	faultsFolder = "testdata/faults"
	// guestPatient exists only in the guest that TestFaultsInAGuest boots.
	guestPatient = "/patient"
)

func TestFaults(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("is not in the core")
	}
	// It is not parallel, because its deadline would pass while its scripts wait behind the guests.
	runFaults(t, buildPatient(t), "*", deadline())
}

func TestLong(t *testing.T) {
	if *floodLength == 0 {
		t.Skip("needs -flood")
	}
	runFaults(t, buildPatient(t), "long/*", time.Time{})
}

// TestFaultsInAGuest boots a guest of its own, because it turns on lockdown, which cannot be turned off again.
func TestFaultsInAGuest(t *testing.T) {
	if _, err := os.Stat(guestPatient); guest.Current() != "" && err == nil {
		// These scripts change the whole machine, so they run one at a time.
		files, _ := filepath.Glob(faultsFolder + "/machine/*.txtar")
		for _, file := range files {
			t.Run(stem(file), func(t *testing.T) { runFaults(t, guestPatient, "machine/"+stem(file), deadline()) })
		}
		t.Run("last", func(t *testing.T) { runFaults(t, guestPatient, "lockdown/*", deadline()) })
		return
	}
	if testing.Short() || runtime.GOARCH != "amd64" {
		t.Skip("needs an x86-64 host, and no -short")
	}
	t.Parallel()
	kernels := guest.Kernels()[:1]
	if *everywhere {
		kernels = guest.Kernels()[:2]
	}
	for _, k := range kernels {
		m := guest.Machine{Kernel: k, Files: map[string]string{guestPatient: buildPatient(t)}, Modules: []string{"loop"}, Timeout: timeLimit}
		m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestFaultsInAGuest$"}})
	}
}

func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

func buildPatient(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "patient")
	if text, err := exec.Command(need.Tool(t, "gcc"), "-O2", "-g", "-static", "-o", program, faultsFolder+"/patient.c").CombinedOutput(); err != nil {
		need.Missing(t, "gcc to build a static program with <sys/sdt.h>: %s", text)
	}
	return program
}

func runFaults(t *testing.T, program, pattern string, deadline time.Time) {
	need.Root(t)
	for _, inherited := range []os.Signal{unix.SIGINT, unix.SIGHUP} {
		// Under nohup, for example, the signal is ignored, and children would inherit that. They do not inherit a
		// handler, so installing one gives them the default behaviour.
		if signal.Ignored(inherited) {
			signal.Notify(make(chan os.Signal, 1), inherited)
		}
	}
	files, _ := filepath.Glob(filepath.Join(faultsFolder, pattern+".txtar"))
	scripts, _ := filepath.Glob(filepath.Join(faultsFolder, "*.lua"))
	params := scriptParams(files)
	params.Deadline = deadline
	usualSetup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		f := &faultFixture{folder: env.WorkDir, env: env}
		env.Values[fixtureKey{}] = f
		env.Defer(f.close)
		env.Setenv("FLOOD", strconv.Itoa(int(floodLength.Seconds())))
		env.Setenv("PROCESSES", strconv.Itoa(*processes))
		// Copy in another process. If this one had the program open for writing while a parallel test forked, the
		// child would inherit the descriptor, and running the program would fail with ETXTBSY.
		copying := exec.Command("cp", append(scripts, program, env.WorkDir)...)
		return errors.Join(copying.Run(), usualSetup(env))
	}
	for name, command := range map[string]struct {
		leastArgs int
		run       func(*faultFixture, *testscript.TestScript, []string)
	}{
		"patient": {0, (*faultFixture).startSubject}, "adopt": {0, (*faultFixture).adopt}, "start": {1, (*faultFixture).start}, "send": {1, (*faultFixture).send},
		"ends": {1, (*faultFixture).ends}, "try": {2, (*faultFixture).try}, "sweep": {4, (*faultFixture).sweep}, "says": {1, (*faultFixture).says},
		"public": {0, (*faultFixture).publish},
	} {
		params.Cmds[name] = withoutNegation(command.leastArgs, func(ts *testscript.TestScript, args []string) { command.run(fixtureOf(ts), ts, args) })
	}
	params.Cmds["finds"] = func(ts *testscript.TestScript, negated bool, args []string) {
		pattern := regexp.MustCompile("(?m)" + args[0])
		eventually(ts, args[0], func() bool { return pattern.MatchString(fixtureOf(ts).problems()) != negated })
	}
	testscript.Run(t, params)
}

// A faultFixture is the state of one script: its subject, and the run that it started most recently.
type faultFixture struct {
	folder  string
	env     *testscript.Env
	subject *subject // nil if there is none

	run       *exec.Cmd
	ended     chan struct{}
	leakCheck *leakCheck
	signalled time.Time
}

type fixtureKey struct{}

func fixtureOf(ts *testscript.TestScript) *faultFixture {
	return ts.Value(fixtureKey{}).(*faultFixture)
}

func (f *faultFixture) close() {
	if f.run != nil {
		_ = unix.Kill(-f.run.Process.Pid, unix.SIGKILL)
	}
	f.killSubject()
}

func (f *faultFixture) killSubject() {
	if f.subject != nil {
		_ = f.subject.process.Kill()
		f.subject = nil
	}
}

func (f *faultFixture) startSubject(ts *testscript.TestScript, args []string) {
	server := exec.Command("./patient", "serve", append(args, "1000")[0])
	server.Dir = f.folder
	ts.Check(server.Start())
	go func() { _ = server.Wait() }()
	f.adopt(ts, nil)
}

func (f *faultFixture) adopt(ts *testscript.TestScript, _ []string) {
	f.killSubject()
	awaitCommand(ts, []string{"patient.pid", "PID"})
	ts.Check(os.Remove(ts.MkAbs("patient.pid")))
	pid, err := strconv.Atoi(ts.Getenv("PID"))
	ts.Check(err)
	f.subject, err = findSubject(pid)
	ts.Check(err)
}

func (f *faultFixture) publish(ts *testscript.TestScript, _ []string) {
	folder, err := os.MkdirTemp("/tmp", "gtr-open-")
	ts.Check(err)
	ts.Defer(func() { _ = os.RemoveAll(folder) })
	ts.Setenv("OPEN", folder)
	ts.Check(ts.Exec("sh", "-c", `cp "$(command -v gtr)" patient $OPEN && chmod -R a+rX $OPEN`))
}

func (f *faultFixture) start(ts *testscript.TestScript, args []string) {
	run := exec.Command("sh", "-c", "exec >out 2>err; exec "+strings.Join(args, " "))
	run.Dir, run.SysProcAttr = f.folder, &syscall.SysProcAttr{Setpgid: true}
	run.Env = f.env.Vars
	for _, name := range []string{"PID", "N", "OPEN", "GTR_PATH"} {
		run.Env = append(run.Env, name+"="+ts.Getenv(name))
	}
	for _, file := range []string{"out", "err"} {
		_ = os.Remove(ts.MkAbs(file))
		ts.Check(os.WriteFile(ts.MkAbs(file), nil, 0o644))
	}
	ended, seen := make(chan struct{}), newLeakCheck(f.folder)
	ts.Check(run.Start())
	f.run, f.ended, f.leakCheck, f.signalled = run, ended, seen, time.Time{}
	go func() {
		_ = run.Wait() // The method wait reads the status.
		close(ended)
	}()
	go seen.watch(run.Process.Pid, ended)
}

func (f *faultFixture) send(ts *testscript.TestScript, args []string) {
	f.leakCheck.note(f.run.Process.Pid)
	f.signalled = time.Now()
	if err := f.run.Process.Signal(unix.SignalNum("SIG" + args[0])); !errors.Is(err, os.ErrProcessDone) {
		ts.Check(err)
	}
}

func (f *faultFixture) says(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, args[0], func() bool { return pattern.MatchString(ts.ReadFile("err")) })
}

func (f *faultFixture) ends(ts *testscript.TestScript, args []string) {
	status := f.wait(ts)
	fmt.Fprint(ts.Stdout(), ts.ReadFile("out"))
	fmt.Fprint(ts.Stderr(), ts.ReadFile("err"))
	if !regexp.MustCompile("^(" + args[0] + ")$").MatchString(strconv.Itoa(status)) {
		ts.Fatalf("the status is %d, not %s", status, args[0])
	}
}

// wait waits for the run to end, and returns its status as a shell would report it. It fails the test if gtr
// crashed, left something behind or harmed the subject.
func (f *faultFixture) wait(ts *testscript.TestScript) int {
	select {
	case <-f.ended:
	case <-time.After(2*time.Minute + 2**floodLength):
		ts.Fatalf("the run has not ended; it has said:\n%s", ts.ReadFile("err"))
	}
	if !f.signalled.IsZero() {
		ts.Logf("it ended %v after the last signal", time.Since(f.signalled).Round(time.Millisecond))
	}
	if crash := regexp.MustCompile(`internal error|goroutine \d|traceback`); crash.MatchString(ts.ReadFile("err")) {
		ts.Fatalf("gtr has crashed:\n%s", ts.ReadFile("err"))
	}
	// The kernel frees BPF objects only after an RCU grace period, so keep checking for a while.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		problems := f.problems()
		if problems == "" {
			break
		}
		if time.Now().After(deadline) {
			ts.Fatalf("after the run:\n%s", problems)
		}
	}
	status := f.run.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (f *faultFixture) problems() string {
	all := f.leakCheck.remaining()
	if f.subject != nil {
		all = append(all, f.subject.problems()...)
	}
	return strings.Join(all, "\n")
}

func (f *faultFixture) try(ts *testscript.TestScript, args []string) {
	f.start(ts, args[1:])
	f.ends(ts, args[:1])
}

func (f *faultFixture) sweep(ts *testscript.TestScript, args []string) {
	from, fromErr := strconv.Atoi(args[0])
	to, toErr := strconv.Atoi(args[1])
	ts.Check(errors.Join(fromErr, toErr))
	stride := 4
	if *everywhere {
		stride = 1
	}
	for n := from; n <= to; n += stride {
		ts.Setenv("N", strconv.Itoa(n))
		f.start(ts, args[3:])
		switch status := f.wait(ts); {
		case status == 0 && n > from:
			fmt.Fprint(ts.Stdout(), ts.ReadFile("out"))
			return
		case status != 1 || !regexp.MustCompile(args[2]).MatchString(ts.ReadFile("err")):
			ts.Fatalf("with N=%d the status is %d:\n%s", n, status, ts.ReadFile("err"))
		}
	}
	ts.Fatalf("no run has passed")
}
