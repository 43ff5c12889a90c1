package main

import (
	"errors"
	"io"
	"os"

	"gtr/runtime/cli/terminal"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/lua/api"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/scripts"
)

// A host is a script with all that it needs to run.
type host struct {
	call    *invocation
	config  session.Config
	session *session.Session
	vm      *vm.VM
	tracer  *api.Tracer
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
	h.tracer = api.Open(h.vm, h.session, call.options)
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
