package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"gtr/runtime/cli/option"
	"gtr/runtime/sink"
	"gtr/runtime/sink/recording"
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
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, fmt.Errorf("cannot replay %s: it is a folder or a pipe, and gtr reads one perf.data file, twice", file.Name())
	}
	var player *recording.Player
	recordedScene := func(h *host) (scene sink.Scene, err error) {
		s := h.session
		here := recording.Here{Machine: recording.ThisMachine(s.Codec.Names, s.Kernel), Space: s.Space}
		if player, err = recording.Open(file.Name(), io.NewSectionReader(file, 0, info.Size()), here); err != nil {
			return scene, err
		}
		s.Codec.Names = player
		return sink.Scene{Run: player.Run, Machine: player, Target: player.Target, Now: player.Now, Losses: player.Lost}, nil
	}
	return withOutputsOf(call, recordedScene, func(h *host) (int, error) {
		forwardSignals(h.session, h.vm)
		h.suitToTerminal()
		h.tracer.Replay(player)
		status, err := h.session.Replay(h.runTopLevel, player)
		for _, loss := range player.Losses {
			h.session.Log.Printf("gtr: in the recorded run, %s: %s", loss.Summary(), loss.What)
		}
		for _, doubt := range player.Doubts {
			h.session.Log.Printf("gtr: %s", doubt)
		}
		return status, err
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
