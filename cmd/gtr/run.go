package main

import (
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"gtr/compiler/object"
	"gtr/runtime/kernel"
	"gtr/runtime/session"
	"gtr/runtime/stdlib"
	"gtr/runtime/terminal"
	"gtr/runtime/tracee"
	"gtr/runtime/vm"
	"gtr/scripts"
)

// A host is a script with all that it needs to run.
type host struct {
	call    *invocation
	config  session.Config
	session *session.Session
	vm      *vm.VM
	tracer  *stdlib.Tracer
}

// surroundings are where a run reads and writes, but for its results.
type surroundings struct {
	stdin             *os.File
	stderr            io.Writer
	commandAttributes os.ProcAttr
	sharesScreen      bool // with a prompt
}

func usualSurroundings() surroundings {
	return surroundings{stdin: os.Stdin, stderr: os.Stderr, commandAttributes: os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}}
}

func (call *invocation) newLog(results *session.Output) *session.Log {
	return &session.Log{
		To: call.stderr, Terminal: terminal.Is(os.Stderr), Results: results,
		Quiet: call.quiet, Verbose: call.verbosity > 0, Calls: call.verbosity > 1,
	}
}

func (call *invocation) openKernel() (*kernel.Kernel, error) {
	return kernel.Open(kernel.Options{BTF: call.btf, Vmlinux: call.vmlinux})
}

// withHost sets up a host whose results go to stdout, uses it, and takes it down.
// A command is held ready, and starts only if the session is run.
func withHost(call *invocation, stdout io.Writer, use func(*host) error) (err error) {
	h := &host{call: call}
	h.config = session.Config{
		Scope: call.scope(), Argv: call.argv, Duration: call.duration, Buffer: call.buffer,
		Timestamps: call.timestamps, Output: session.NewOutput(stdout),
	}
	h.config.Log = call.newLog(h.config.Output)
	defer h.closeTargets()
	if err := h.openTargets(); err != nil {
		return err
	}
	h.session = session.New(h.config)
	defer h.session.Close()
	h.vm = vm.New(vm.Options{
		Stdout: h.config.Output, Stderr: h.config.Log, Stdin: call.stdin,
		SearchPath: append([]string{call.script.folder}, libraryPath()...), Builtin: scripts.Library(),
	})
	defer func() { err = errors.Join(err, h.vm.Close()) }()
	h.tracer = stdlib.Open(h.vm, h.session, call.options)
	return use(h)
}

func (h *host) openTargets() (err error) {
	call, config := h.call, &h.config
	var user *tracee.User
	if call.user != "" {
		if user, err = tracee.FindUser(call.user); err != nil {
			return err
		}
	}
	switch {
	case call.argv != nil:
		config.Command, err = tracee.Hold(call.argv, call.commandAttributes, user)
	case call.pid != 0:
		config.Process, err = tracee.Find(call.pid)
	}
	if err == nil && call.cgroup != "" {
		config.Cgroup, err = tracee.OpenCgroup(call.cgroup)
	}
	if err == nil {
		config.Kernel, err = call.openKernel()
	}
	return err
}

func (h *host) closeTargets() {
	if h.config.Command != nil {
		h.config.Command.Close()
	}
	if h.config.Process != nil {
		h.config.Process.Close()
	}
	if h.config.Cgroup != nil {
		h.config.Cgroup.Close()
	}
	if h.config.Kernel != nil {
		_ = h.config.Kernel.Close() // it has only read
	}
}

// runTopLevel refuses an unknown option as early as it can be known to be one.
func (h *host) runTopLevel() error {
	call := h.call
	if call.options.AllKnown() {
		if err := call.options.CheckWords(call.flagNames()); err != nil {
			return err
		}
	}
	if err := h.tracer.Run(call.script.name, call.script.file); err != nil {
		return err
	}
	return call.options.CheckWords(call.flagNames())
}

func runScript(call *invocation) (int, error) {
	return withTracing(call, func(h *host) (int, error) {
		h.hurry()
		return h.session.Run(h.runTopLevel)
	})
}

// withTracing does around a session's run what the flags and the terminal call for.
func withTracing(call *invocation, run func(*host) (int, error)) (int, error) {
	return withOutputs(call, func(h *host) (int, error) {
		s := h.session
		forwardSignals(s, h.vm)
		h.suitToTerminal()
		if call.stats {
			s.KeepCosts()
			defer func() { _, _ = io.WriteString(s.Log, s.Stats()) }()
		}
		if call.maxOverhead > 0 {
			defer s.LimitOverhead(call.maxOverhead)()
		}
		return run(h)
	})
}

// suitToTerminal has results fit the terminal, if they go to one as text.
func (h *host) suitToTerminal() {
	if terminal.Is(os.Stdout) && h.call.outputs.Results == "" && !h.call.outputs.JSON {
		size := func() (columns, rows int) { return terminal.Size(os.Stdout) }
		h.tracer.UseScreen(stdlib.Screen{Size: size, Colour: terminal.TakesColour(os.Stdout), Shared: h.call.sharesScreen})
	}
}

// hurry shortens the time to the first probe. The kernel's types are read while
// the script runs and is checked, and that garbage is collected later.
func (h *host) hurry() {
	if !slices.ContainsFunc(h.call.script.chunk.Globals, func(name string) bool { return name == "probe" || name == "span" || name == "sample" }) {
		return
	}
	const gcPercent = 1000
	usual := debug.SetGCPercent(gcPercent)
	time.AfterFunc(time.Second/4, func() { debug.SetGCPercent(usual) })
	go func() { _, _ = h.config.Kernel.Target().Types.Named("task_struct") }() // the compiler reports a failure
}

// compile runs a script's top level, with its output dropped, and compiles its probes.
func compile(call *invocation) (obj *object.Object, err error) {
	err = withHost(call, io.Discard, func(h *host) (err error) {
		if err = h.runTopLevel(); errors.Is(err, session.ErrExit) {
			return errors.New("the script called exit() before its end, so its probes were not compiled")
		} else if err == nil {
			obj, err = h.session.Compile()
		}
		return err
	})
	return obj, err
}

func checkScript(call *invocation) (int, error) {
	_, err := compile(call)
	return 0, err
}

func dumpScript(call *invocation) (int, error) {
	obj, err := compile(call)
	if err != nil {
		return 0, err
	}
	return 0, show(listing(obj))
}

// declareOptions runs as much of a script as it takes to learn its options. If
// it fails on the way, the help shows those that it got to.
func declareOptions(call *invocation) {
	if call.options.AllDeclared() {
		return
	}
	call.options.Words, call.options.Taken = nil, nil
	_ = withHost(&invocation{script: call.script, options: call.options, surroundings: call.surroundings}, io.Discard, func(h *host) error {
		h.config.Log.To, h.tracer.OptionsOnly = io.Discard, true
		return h.runTopLevel()
	})
}
