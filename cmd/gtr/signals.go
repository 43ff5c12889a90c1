package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"gtr/runtime/session"
)

// echo is how long after a first signal another is taken for the same one: timeout
// and sudo may pass on one that gtr got too.
const echo = 100 * time.Millisecond

// forwardSignals has the usual signals end a session with its results, and a
// second one end gtr on the spot.
func forwardSignals(s *session.Session, host session.HostCode) {
	// Once asked for, SIGPIPE makes a write fail, and does not end gtr.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		s.Signal(<-signals, host)
		first := time.Now()
		for again := range signals {
			// A terminal that closes and its shell each send SIGHUP.
			if time.Since(first) > echo && again != syscall.SIGHUP {
				os.Exit(128 + int(again.(syscall.Signal)))
			}
		}
	}()
}
