package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"gtr/runtime/cli/host"
	"gtr/runtime/cli/option"
)

func replayCommand() command {
	return command{
		name: "replay", operands: "FILE.data [SCRIPT|TOOL|-e CODE [script options]]",
		summary: "Run a recording through a script's handlers, or convert it",
		flags:   []string{"eval", "output", "format", "save", "quiet"}, takesScript: true, run: replay,
	}
}

func replay(call *invocation) (int, error) {
	if err := call.checkReplay(); err != nil {
		return 0, err
	}
	file, err := os.Open(call.operands[0])
	if err != nil {
		return 0, fmt.Errorf("cannot read %s: %w", call.operands[0], errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }() // The file was only read.
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, fmt.Errorf("cannot replay %s: it is a folder or a pipe, and gtr reads one perf.data file, twice", file.Name())
	}
	replayHost := func(config host.Config) (*host.Host, func(), error) {
		h, err := host.Replay(config, file.Name(), io.NewSectionReader(file, 0, info.Size()))
		return h, func() {}, err
	}
	return call.runSession(replayHost, func(h *host.Host) (int, error) {
		return h.Session.Run(func() error { return call.runTopLevel(h) })
	})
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
