package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"gtr/runtime/session"
)

// duplicateWindow is how long after the first signal another is taken for a copy of it.
// timeout and sudo may pass on a signal that gtr has received directly too.
const duplicateWindow = 100 * time.Millisecond

// forwardSignals has the usual signals end a session with its results, and a
// second one end gtr on the spot.
func forwardSignals(s *session.Session, interpreter session.Interpreter) {
	// Once asked for, SIGPIPE makes a write fail, and does not end gtr.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		s.Signal(<-signals, interpreter)
		first := time.Now()
		for again := range signals {
			// A terminal that closes and its shell each send SIGHUP.
			if time.Since(first) > duplicateWindow && again != syscall.SIGHUP {
				os.Exit(session.SignalStatus(again))
			}
		}
	}()
}
