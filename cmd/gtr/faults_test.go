package main

// The scripts in testdata/faults put gtr to hard use. Each has its own copy of the
// program that patient.c builds, and of the Lua files beside that. They also have:
//
//	patient [MICROSECONDS]   starts ./patient serve, and sets $PID
//	adopt                    takes the process in patient.pid for the patient
//	public                   sets $OPEN to a folder with gtr and the patient, which any user can reach
//	start LINE               runs a shell's line in the background, and watches it
//	send SIGNAL              to the process that the line began with
//	ends STATUS              waits for the line, whose status must match, and has its output.
//	                         It fails if the run has left anything, or the patient is unwell.
//	try STATUS LINE          start and ends
//	sweep FROM TO REGEXP LINE  tries a line with a rising $N until it passes; before, it must fail
//	                         with that message. With -all, no N is left out.
//	says REGEXP              waits until the line's standard error matches
//	[!] finds REGEXP         waits until what ends would object to matches, or does not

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
	// guestPatient is there only in the guest that TestFaultsInAGuest boots.
	guestPatient = "/patient"
)

func TestFaults(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("is not in the core")
	}
	t.Parallel()
	runFaults(t, buildPatient(t), "*", deadline())
}

func TestLong(t *testing.T) {
	if *floodLength == 0 {
		t.Skip("needs -flood")
	}
	runFaults(t, buildPatient(t), "long/*", time.Time{})
}

// TestFaultsInAGuest has a boot of its own, since lockdown cannot be undone.
func TestFaultsInAGuest(t *testing.T) {
	if _, err := os.Stat(guestPatient); guest.Current() != "" && err == nil {
		// Each has the machine to itself.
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
		if signal.Ignored(inherited) { // as under nohup; a signal that is caught is not passed on so
			signal.Notify(make(chan os.Signal, 1), inherited)
		}
	}
	files, _ := filepath.Glob(filepath.Join(faultsFolder, pattern+".txtar"))
	scripts, _ := filepath.Glob(filepath.Join(faultsFolder, "*.lua"))
	params := scriptParams(files)
	params.Deadline = deadline
	usualSetup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		w := &ward{folder: env.WorkDir, env: env}
		env.Values[wardKey{}] = w
		env.Defer(w.close)
		env.Setenv("FLOOD", strconv.Itoa(int(floodLength.Seconds())))
		env.Setenv("PROCESSES", strconv.Itoa(*processes))
		// A child of this process's would inherit a file that it had open, and make it busy.
		copying := exec.Command("cp", append(scripts, program, env.WorkDir)...)
		return errors.Join(copying.Run(), usualSetup(env))
	}
	for name, command := range map[string]struct {
		leastArgs int
		run       func(*ward, *testscript.TestScript, []string)
	}{
		"patient": {0, (*ward).admit}, "adopt": {0, (*ward).adopt}, "start": {1, (*ward).start}, "send": {1, (*ward).send},
		"ends": {1, (*ward).ends}, "try": {2, (*ward).try}, "sweep": {4, (*ward).sweep}, "says": {1, (*ward).says},
		"public": {0, (*ward).publish},
	} {
		params.Cmds[name] = positive(command.leastArgs, func(ts *testscript.TestScript, args []string) { command.run(wardOf(ts), ts, args) })
	}
	params.Cmds["finds"] = func(ts *testscript.TestScript, negated bool, args []string) {
		pattern := regexp.MustCompile("(?m)" + args[0])
		eventually(ts, args[0], func() bool { return pattern.MatchString(wardOf(ts).objections()) != negated })
	}
	testscript.Run(t, params)
}

// A ward is one script's patient, and the run that it has started last.
type ward struct {
	folder  string
	env     *testscript.Env
	patient *patient // nil if there is none

	run       *exec.Cmd
	ended     chan struct{}
	traces    *traces
	signalled time.Time
}

type wardKey struct{}

func wardOf(ts *testscript.TestScript) *ward { return ts.Value(wardKey{}).(*ward) }

func (w *ward) close() {
	if w.run != nil {
		_ = unix.Kill(-w.run.Process.Pid, unix.SIGKILL)
	}
	w.discharge()
}

func (w *ward) discharge() {
	if w.patient != nil {
		_ = w.patient.process.Kill()
		w.patient = nil
	}
}

func (w *ward) admit(ts *testscript.TestScript, args []string) {
	server := exec.Command("./patient", "serve", append(args, "1000")[0])
	server.Dir = w.folder
	ts.Check(server.Start())
	go func() { _ = server.Wait() }()
	w.adopt(ts, nil)
}

func (w *ward) adopt(ts *testscript.TestScript, _ []string) {
	w.discharge()
	awaitCommand(ts, []string{"patient.pid", "PID"})
	ts.Check(os.Remove(ts.MkAbs("patient.pid")))
	pid, err := strconv.Atoi(ts.Getenv("PID"))
	ts.Check(err)
	w.patient, err = findPatient(pid)
	ts.Check(err)
}

func (w *ward) publish(ts *testscript.TestScript, _ []string) {
	folder, err := os.MkdirTemp("/tmp", "gtr-open-")
	ts.Check(err)
	ts.Defer(func() { _ = os.RemoveAll(folder) })
	ts.Setenv("OPEN", folder)
	ts.Check(ts.Exec("sh", "-c", `cp "$(command -v gtr)" patient $OPEN && chmod -R a+rX $OPEN`))
}

func (w *ward) start(ts *testscript.TestScript, args []string) {
	run := exec.Command("sh", "-c", "exec >out 2>err; exec "+strings.Join(args, " "))
	run.Dir, run.SysProcAttr = w.folder, &syscall.SysProcAttr{Setpgid: true}
	run.Env = w.env.Vars
	for _, name := range []string{"PID", "N", "OPEN", "GTR_PATH"} {
		run.Env = append(run.Env, name+"="+ts.Getenv(name))
	}
	for _, file := range []string{"out", "err"} {
		_ = os.Remove(ts.MkAbs(file))
		ts.Check(os.WriteFile(ts.MkAbs(file), nil, 0o644))
	}
	ended, seen := make(chan struct{}), newTraces(w.folder)
	ts.Check(run.Start())
	w.run, w.ended, w.traces, w.signalled = run, ended, seen, time.Time{}
	go func() {
		_ = run.Wait() // ends looks at the status
		close(ended)
	}()
	go seen.watch(run.Process.Pid, ended)
}

func (w *ward) send(ts *testscript.TestScript, args []string) {
	w.traces.note(w.run.Process.Pid)
	w.signalled = time.Now()
	if err := w.run.Process.Signal(unix.SignalNum("SIG" + args[0])); !errors.Is(err, os.ErrProcessDone) {
		ts.Check(err)
	}
}

func (w *ward) says(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, args[0], func() bool { return pattern.MatchString(ts.ReadFile("err")) })
}

func (w *ward) ends(ts *testscript.TestScript, args []string) {
	status := w.wait(ts)
	fmt.Fprint(ts.Stdout(), ts.ReadFile("out"))
	fmt.Fprint(ts.Stderr(), ts.ReadFile("err"))
	if !regexp.MustCompile("^(" + args[0] + ")$").MatchString(strconv.Itoa(status)) {
		ts.Fatalf("the status is %d, not %s", status, args[0])
	}
}

// wait returns the run's status as a shell gives it, and checks what the run has left.
func (w *ward) wait(ts *testscript.TestScript) int {
	select {
	case <-w.ended:
	case <-time.After(2*time.Minute + 2**floodLength):
		ts.Fatalf("the run has not ended; it has said:\n%s", ts.ReadFile("err"))
	}
	if !w.signalled.IsZero() {
		ts.Logf("it ended %v after the last signal", time.Since(w.signalled).Round(time.Millisecond))
	}
	if crash := regexp.MustCompile(`internal error|goroutine \d|traceback`); crash.MatchString(ts.ReadFile("err")) {
		ts.Fatalf("gtr has crashed:\n%s", ts.ReadFile("err"))
	}
	// The kernel frees objects after a grace period.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		objections := w.objections()
		if objections == "" {
			break
		}
		if time.Now().After(deadline) {
			ts.Fatalf("after the run:\n%s", objections)
		}
	}
	status := w.run.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (w *ward) objections() string {
	all := w.traces.remaining()
	if w.patient != nil {
		all = append(all, w.patient.complaints()...)
	}
	return strings.Join(all, "\n")
}

func (w *ward) try(ts *testscript.TestScript, args []string) {
	w.start(ts, args[1:])
	w.ends(ts, args[:1])
}

func (w *ward) sweep(ts *testscript.TestScript, args []string) {
	from, fromErr := strconv.Atoi(args[0])
	to, toErr := strconv.Atoi(args[1])
	ts.Check(errors.Join(fromErr, toErr))
	stride := 4
	if *everywhere {
		stride = 1
	}
	for n := from; n <= to; n += stride {
		ts.Setenv("N", strconv.Itoa(n))
		w.start(ts, args[3:])
		switch status := w.wait(ts); {
		case status == 0 && n > from:
			fmt.Fprint(ts.Stdout(), ts.ReadFile("out"))
			return
		case status != 1 || !regexp.MustCompile(args[2]).MatchString(ts.ReadFile("err")):
			ts.Fatalf("with N=%d the status is %d:\n%s", n, status, ts.ReadFile("err"))
		}
	}
	ts.Fatalf("no run has passed")
}
