package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"gtr/runtime/cli/host"
	"gtr/runtime/session"
	"gtr/runtime/session/live"
)

// duplicateWindow is how long after a signal another one is ignored as a duplicate. timeout and sudo may
// forward a signal that gtr has also received directly.
const duplicateWindow = 100 * time.Millisecond

// forwardSignals makes SIGINT, SIGTERM and SIGHUP end the session normally, with its results. A further signal ends
// a wait for debug files, or else drops the events that still wait, or else makes gtr exit at once.
func forwardSignals(h *host.Host) {
	s := h.Session
	// Go exits at a broken standard output unless SIGPIPE is handled. With a handler, the write returns an error.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup sets it to be ignored.
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first := <-signals
		h.DebugServers.Interrupt()
		s.Signal(first, h.VM)
		last := time.Now()
		for again := range signals {
			// When a terminal closes, both it and the shell send SIGHUP, so a second one is not a request to hurry.
			if time.Since(last) <= duplicateWindow || again == syscall.SIGHUP {
				continue
			}
			if last = time.Now(); !h.DebugServers.Interrupt() && !s.DropBacklog() {
				os.Exit(session.SignalStatus(again))
			}
		}
	}()
}

// flushAtSignal makes SIGUSR1 flush the script's flight recorders.
func flushAtSignal(source *live.Source) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for range signals {
			source.FlushAll()
		}
	}()
}
