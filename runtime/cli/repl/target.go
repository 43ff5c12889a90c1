package repl

import "fmt"

// startIfReady starts the traced command if there is something to trace it with.
func (r *REPL) startIfReady() {
	if r.Live.IsTracing() {
		r.start()
	}
}

func (r *REPL) start() {
	command := r.Live.Target.Command
	if command == nil || r.started {
		return
	}
	r.started = true
	r.Log.Notice("tracing %s as process %d", command.Name, command.PID())
	_ = r.Results.Flush() // The session reports a failure when the run ends.
	if err := r.Live.StartCommand(true); err != nil {
		r.report(err)
	}
}

func (r *REPL) announceEnd() {
	target := r.Live.Target
	select {
	case <-r.closed:
	case <-target.Done():
		r.send(func() error {
			what := fmt.Sprintf("process %d has ended", target.PID())
			if target.Command != nil {
				status, _ := target.Command.Status()
				what = fmt.Sprintf("%s has ended with status %d", target.Command.Name, status)
			}
			if r.screen != nil {
				r.Log.Notice("%s; .results shows what was gathered, and Ctrl-D ends", what)
			}
			return nil
		})
	}
}

func (r *REPL) startNow(string) error {
	switch {
	case r.Live.Target.Command == nil:
		return commandError("give one as in: gtr repl -- make", "there is no command to start")
	case r.started:
		return commandError("", "%s has been started already", r.Live.Target.Command.Name)
	}
	r.start()
	return nil
}
