package main

import (
	"errors"
	"io"
	"os"

	"gtr/runtime/cli/host"
	"gtr/runtime/cli/output"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session/live"
	"gtr/scripts"
)

// An environment has the files that a run reads and writes, apart from its results.
type environment struct {
	stdin             *os.File
	stderr            io.Writer
	commandAttributes os.ProcAttr
	// interactive says that this is the REPL, and sharesScreen that its prompt is on the terminal.
	interactive, sharesScreen bool
}

func defaultEnvironment() environment {
	return environment{stdin: os.Stdin, stderr: os.Stderr, commandAttributes: os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}}
}

func (call *invocation) logOptions() output.LogOptions {
	return output.LogOptions{
		Terminal: terminal.Is(os.Stderr), SharesTerminal: terminal.Is(os.Stdout) && call.outputs.Results == "",
		Quiet: call.quiet, Verbosity: call.verbosity, NoBanner: call.script != nil && call.script.bt != nil,
	}
}

func (call *invocation) openKernel() (*kernel.Kernel, error) {
	return kernel.Open(kernel.Options{BTF: call.btf, Vmlinux: call.vmlinux})
}

// hostConfig returns the configuration for a host whose results are discarded.
func (call *invocation) hostConfig() host.Config {
	return host.Config{
		Messages: call.stderr, Log: call.logOptions(), Duration: call.duration, Timestamps: call.timestamps, Options: call.options,
		FetchesDebugFiles: true, ByContainer: call.byContainer,
		VM: vm.Options{Stdin: call.stdin, SearchPath: append([]string{call.script.folder}, libraryPath()...), Builtin: scripts.Library()},
	}
}

// A hostMaker makes a host of one kind. The function that it returns releases what it has opened.
type hostMaker func(host.Config) (_ *host.Host, release func(), _ error)

// withHost opens the kernel, makes a host and calls use. It closes both afterwards.
func (call *invocation) withHost(config host.Config, makeHost hostMaker, use func(*host.Host) error) (err error) {
	if config.Kernel, err = call.openKernel(); err != nil {
		return err
	}
	defer func() { _ = config.Kernel.Close() }() // It has only been read.
	h, release, err := makeHost(config)
	if err != nil {
		return err
	}
	defer release()
	defer func() { err = errors.Join(err, h.Close()) }()
	return use(h)
}

// liveHost makes a host for the target that the flags name. A command is held before its exec,
// and starts only if the session is run.
func (call *invocation) liveHost(config host.Config) (*host.Host, func(), error) {
	target, err := call.openTarget()
	if err != nil {
		target.Close()
		return nil, nil, err
	}
	h := host.Live(config, live.Config{
		Target: target, Argv: call.argv, Buffer: call.buffer, Interactive: call.interactive, Unsafe: call.unsafe,
		OnlyCompiles: call.onlyCompiles,
		BuiltIn:      call.script != nil && call.script.builtIn,
		Costs:        call.stats || call.maxOverhead > 0 || call.interactive,
	})
	flushAtSignal(h.Live)
	return h, target.Close, nil
}

func (call *invocation) openTarget() (target tracee.Target, err error) {
	target.Scope = call.scope()
	var user *tracee.User
	if call.user != "" {
		if user, err = tracee.FindUser(call.user); err != nil {
			return target, err
		}
	}
	switch {
	case call.argv != nil:
		target.Command, err = tracee.Hold(call.argv, call.commandAttributes, user)
	case call.pid != 0:
		target.Process, err = tracee.Find(call.pid)
	}
	if err == nil && call.cgroup != "" {
		target.Cgroup, err = tracee.OpenCgroup(call.cgroup)
	} else if err == nil && !call.selector.IsEmpty() {
		target.Cgroup, err = tracee.SelectCgroups(call.selector)
	}
	return target, err
}

// runTopLevel runs the script's top level. If all its options can be known from its text, an
// unknown one is refused before it runs, and otherwise after.
func (call *invocation) runTopLevel(h *host.Host) error {
	if call.options.AllKnown() {
		if err := call.options.CheckWords(call.flagNames()); err != nil {
			return err
		}
	}
	if call.script.bt != nil {
		var err error
		if call.script.file, err = call.translate(h, false); err != nil {
			return err
		}
	}
	if err := h.Tracer.Run(call.script.name, call.script.file); err != nil {
		return err
	}
	if err := call.options.CheckWords(call.flagNames()); err != nil {
		return err
	}
	return call.refuseStrayArguments()
}
