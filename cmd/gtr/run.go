package main

import (
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"gtr/runtime/cli/host"
	"gtr/runtime/cli/output"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/lua/api"
	"gtr/runtime/sink"
)

func runScript(call *invocation) (int, error) {
	return call.runLive(func(h *host.Host) (int, error) {
		call.speedUpStart(h)
		if call.bt.dryRun {
			h.Session.Handlers.OnStart(func() error {
				h.Session.Stop()
				return nil
			})
		}
		status, err := h.Session.Run(func() error { return call.runTopLevel(h) })
		if err != nil {
			return status, call.blameCommandLine(err)
		}
		if call.bt.command != "" { // bpftrace does not pass on its command's status.
			status, _ = h.Session.Exited()
		}
		return status, call.noteIfNothingSeen(h)
	})
}

// runLive is runSession for a run in the kernel, with --stats and --max-overhead.
func (call *invocation) runLive(run func(*host.Host) (int, error)) (int, error) {
	return call.runSession(call.liveHost, func(h *host.Host) (int, error) {
		if call.stats {
			defer func() { _, _ = io.WriteString(h.Log, h.Live.Probes.Stats()) }()
		}
		if call.maxOverhead > 0 {
			defer h.Live.LimitOverhead(call.maxOverhead, h.Session.Stop)()
		}
		return run(h)
	})
}

// runSession makes a host whose results go where the flags say, and runs its session until
// that ends or a signal comes.
func (call *invocation) runSession(makeHost hostMaker, run func(*host.Host) (int, error)) (status int, err error) {
	if err := call.checkDistinct(); err != nil {
		return 0, err
	}
	files, err := sink.Open(call.outputs)
	if err != nil {
		return 0, err
	}
	config := call.hostConfig()
	config.Files, config.Results, config.JSON, config.Screen = files, files.Results(), call.outputs.JSON, call.screen()
	if call.bt.dryRun {
		config.Results = nil
	}
	var log *output.Log
	err = call.withHost(config, makeHost, func(h *host.Host) error {
		log = h.Log
		forwardSignals(h)
		status, err = run(h)
		return h.FinishFiles(err)
	})
	// Report through the host's log, which stops waiting for a stalled reader after a signal. A direct write to
	// standard error could block for ever.
	if err = errors.Join(err, files.Close()); err != nil && log != nil {
		return report(log, err), nil
	}
	return status, err
}

// screen returns the terminal, if the results go to one as text.
func (call *invocation) screen() *api.Screen {
	if !terminal.Is(os.Stdout) || call.outputs.Results != "" || call.outputs.JSON {
		return nil
	}
	size := func() (columns, rows int) { return terminal.Size(os.Stdout) }
	return &api.Screen{Size: size, Colour: terminal.TakesColour(os.Stdout), Shared: call.sharesScreen}
}

// speedUpStart shortens the time until the first probe is attached. While the script runs and is checked, it loads
// the kernel's types and makes room for descriptors. It makes garbage collection rare for the first quarter of a second.
func (call *invocation) speedUpStart(h *host.Host) {
	// Many scripts leave it to a module to declare their probes.
	mayProbe := func(name string) bool { return slices.Contains([]string{"probe", "span", "sample", "require"}, name) }
	if !slices.ContainsFunc(call.script.chunk.Globals, mayProbe) {
		return
	}
	const gcPercent = 1000
	usual := debug.SetGCPercent(gcPercent)
	time.AfterFunc(time.Second/4, func() { debug.SetGCPercent(usual) })
	go kernel.GrowDescriptorTable()
	go func() { _, _ = h.Live.Kernel.Target().Types.Named("task_struct") }() // The compiler reports a failure.
}
