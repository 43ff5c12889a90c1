package main

import (
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"gtr/runtime/cli/terminal"
	"gtr/runtime/lua/api"
)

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
		h.tracer.UseScreen(api.Screen{Size: size, Colour: terminal.TakesColour(os.Stdout), Shared: h.call.sharesScreen})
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
