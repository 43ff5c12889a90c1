package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"gtr/runtime/session"
)

// insistence is how long after a first signal a second one ends gtr on the spot.
// Sooner, it is an echo: timeout and sudo may pass on one that gtr got too.
const insistence = time.Second

// forwardSignals has the usual signals end a session with its results.
func forwardSignals(s *session.Session, interrupt func()) {
	// Once asked for, SIGPIPE makes a write fail, and does not end gtr.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		s.Signal(<-signals, interrupt)
		first := time.Now()
		for again := range signals {
			if time.Since(first) > insistence {
				os.Exit(128 + int(again.(syscall.Signal)))
			}
		}
	}()
}
