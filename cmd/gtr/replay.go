package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"gtr/runtime/cli/host"
	"gtr/runtime/cli/option"
	"gtr/runtime/sink/perfdata"
)

func replayCommand() command {
	return command{
		name: "replay", operands: "FILE.data|- [SCRIPT|TOOL|-e CODE [script options]]",
		summary: "Run a recording through a script's handlers, or convert it",
		flags:   []string{"eval", "output", "format", "save", "by-container", "quiet"}, takesScript: true, run: replay,
	}
}

func replay(call *invocation) (int, error) {
	if err := call.checkReplay(); err != nil {
		return 0, err
	}
	name, file := "standard input", os.Stdin
	if call.operands[0] != "-" {
		var err error
		name = call.operands[0]
		if file, err = os.Open(name); err != nil {
			return 0, fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
		}
		defer func() { _ = file.Close() }() // The file was only read.
	}
	input, err := perfdata.OpenInput(file, spool)
	if err != nil {
		return 0, fmt.Errorf("cannot replay %s: %w", name, err)
	}
	defer input.Close()
	replayHost := func(config host.Config) (*host.Host, func(), error) {
		h, err := host.Replay(config, name, input)
		return h, func() {}, err
	}
	return call.runSession(replayHost, func(h *host.Host) (int, error) {
		return h.Session.Run(func() error { return call.runTopLevel(h) })
	})
}

// spool copies a pipe to its end. Ctrl-C reaches both ends of perf record -o - | gtr replay -, and
// the first is meant for perf, which then completes its output. So only a second one stops gtr.
func spool(to io.Writer, pipe *os.File) error {
	interrupts, copied := make(chan os.Signal, 1), make(chan error, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	go func() {
		_, err := io.Copy(to, pipe)
		copied <- err
	}()
	select {
	case err := <-copied:
		return err
	case <-interrupts:
		signal.Stop(interrupts)
		return <-copied
	}
}

func (call *invocation) checkReplay() error {
	switch {
	case len(call.operands) == 0:
		return &option.UsageError{Problem: "replay needs a recording", Hint: "give first a file that --save FILE.data or perf record wrote"}
	case call.argv != nil:
		return &option.UsageError{Problem: "replay runs no command"}
	case call.script == nil:
		return call.setScript(inlineScript(""))
	}
	return nil
}
