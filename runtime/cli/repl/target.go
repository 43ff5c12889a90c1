package repl

import "fmt"

// startIfReady starts the command once there is something to trace it with.
func (r *REPL) startIfReady() {
	if r.Session.IsTracing() {
		r.start()
	}
}

func (r *REPL) start() {
	command := r.Session.Command
	if command == nil || r.started {
		return
	}
	r.started = true
	r.Session.Log.Notice("tracing %s as process %d", command.Name, command.PID())
	if err := r.Session.StartCommand(); err != nil {
		r.report(err)
	}
}

func (r *REPL) announceEnd() {
	s := r.Session
	select {
	case <-r.closed:
	case <-s.TargetDone():
		r.send(func() error {
			what := fmt.Sprintf("process %d has ended", s.TargetPID())
			if s.Command != nil {
				status, _ := s.Command.Status()
				what = fmt.Sprintf("%s has ended with status %d", s.Command.Name, status)
			}
			if r.screen() != nil {
				s.Log.Notice("%s; .results shows what was gathered, and Ctrl-D ends", what)
			}
			return nil
		})
	}
}

func (r *REPL) startNow(string) error {
	switch {
	case r.Session.Command == nil:
		return problem("give one as in: gtr repl -- make", "there is no command to start")
	case r.started:
		return problem("", "%s has been started already", r.Session.Command.Name)
	}
	r.start()
	return nil
}
