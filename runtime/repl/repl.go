// Package repl reads entries from a terminal or a pipe, and runs them in a session
// that goes on tracing meanwhile.
//
// Input is read on a goroutine of its own. All that touches the session or Lua is
// sent to the session's goroutine, by do.
package repl

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/session"
	"gtr/runtime/stdlib"
	"gtr/runtime/terminal"
	"gtr/runtime/vm"
)

// A Config is what a REPL works with.
type Config struct {
	Session *session.Session
	Prompt  *stdlib.Prompt
	// Interrupt stops the Lua code that is running.
	Interrupt func()
	// List does what gtr list does, and Explain words an error.
	List    func(pattern string, verbose bool) (string, error)
	Explain func(error) string
}

// A REPL is a session's Console.
type REPL struct {
	Config
	input    input
	requests chan func() error
	closed   chan struct{}

	// These belong to the session's goroutine.
	entries    int
	transcript []string
	failed     bool
	started    bool // the command
	watch      *watch
}

// An input is a terminal or a pipe.
type input interface {
	// Read returns an entry. It fails with io.EOF or terminal.ErrCancelled.
	Read() (string, error)
	// HasInput reports whether more is waiting.
	HasInput() bool
	// Await returns when done is closed, or with false at Ctrl-C.
	Await(done <-chan struct{}) bool
}

func newREPL(config Config) *REPL {
	return &REPL{Config: config, requests: make(chan func() error), closed: make(chan struct{})}
}

// Run takes entries until the session ends, and returns the exit status.
func (r *REPL) Run() (int, error) {
	r.Session.Console = r
	r.Session.KeepCosts()
	go r.read()
	status, err := r.Session.Interact()
	if r.failed && r.screen() == nil {
		status = 1
	}
	return status, err
}

// Requests is for the session.
func (r *REPL) Requests() <-chan func() error { return r.requests }

// HandlerFailed is for the session.
func (r *REPL) HandlerFailed(err error) {
	r.report(err)
	r.Session.Log.Printf("gtr: that handler will not be called again")
}

// Close is for the session.
func (r *REPL) Close() {
	close(r.closed)
	if screen := r.screen(); screen != nil {
		screen.Close()
	}
}

func (r *REPL) report(err error) {
	r.failed = true
	if errors.Is(err, vm.ErrInterrupted) {
		r.Session.Log.Printf("interrupted")
	} else {
		r.Session.Log.Printf("%s", r.Explain(err))
	}
}

func (r *REPL) read() {
	defer func() {
		if problem := recover(); problem != nil {
			bug := &diag.InternalError{Problem: fmt.Sprint(problem), Dump: string(debug.Stack())}
			r.send(func() error { return bug })
		}
	}()
	go r.announceEnd()
	for {
		text, err := r.input.Read()
		switch {
		case errors.Is(err, terminal.ErrCancelled):
			if text == "" {
				r.hurry(r.submit(r.cancel))
			}
		case errors.Is(err, io.EOF):
			r.atEnd()
			return
		case err != nil:
			r.send(func() error { return fmt.Errorf("cannot read the input: %w", err) })
			return
		default:
			r.runAll(text)
		}
	}
}

func (r *REPL) runAll(text string) {
	for _, entry := range entriesOf(text) {
		if !r.do(func() { r.perform(entry) }) {
			return
		}
	}
	if !r.input.HasInput() {
		r.do(r.startIfReady)
	}
}

// entriesOf cuts up a paste of several entries. Lua that can run as one does, so
// that the probes of a script attach together.
func entriesOf(text string) (entries []string) {
	if _, err := parse(text); !isCommand(text) && (err == nil || !slices.ContainsFunc(strings.Split(text, "\n"), isCommand)) {
		return []string{text}
	}
	var entry string
	for line := range strings.Lines(text) {
		if entry += line; isWhole(entry) {
			entries, entry = append(entries, strings.TrimSuffix(entry, "\n")), ""
		}
	}
	return append(entries, entry)
}

func parse(text string) (*syntax.Function, error) {
	file, err := syntax.Decode("", []byte(text))
	if err != nil {
		return nil, err
	}
	return syntax.ParseEntry(file)
}

func isWhole(text string) bool {
	_, err := parse(text)
	return isCommand(text) || !syntax.IsIncomplete(err)
}

// send hands work to the session's goroutine, and reports whether that takes any more.
func (r *REPL) send(work func() error) bool {
	select {
	case r.requests <- work:
		return true
	case <-r.closed:
		return false
	}
}

// A job is work for the session's goroutine.
type job struct {
	done    chan struct{}
	mutex   sync.Mutex
	started bool
}

func (r *REPL) submit(work func()) *job {
	j := &job{done: make(chan struct{})}
	locked := func(change func()) {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		change()
	}
	go func() {
		taken := r.send(func() error {
			locked(func() { j.started = true })
			defer locked(func() { close(j.done) })
			work()
			return nil
		})
		if !taken {
			close(j.done)
		}
	}()
	return j
}

// do runs work on the session's goroutine, and reports whether it ended with no Ctrl-C.
func (r *REPL) do(work func()) bool {
	j := r.submit(work)
	if r.input.Await(j.done) {
		return true
	}
	r.hurry(j)
	return false
}

// stuckAfter is how long after Ctrl-C a handler may keep a job waiting.
const stuckAfter = time.Second

// hurry interrupts a job's Lua until it is done, and no handler but one that is stuck.
// It repeats that, since an interrupt is lost on Lua that has not started yet.
func (r *REPL) hurry(j *job) {
	for since := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		j.mutex.Lock()
		select {
		case <-j.done:
			j.mutex.Unlock()
			return
		default:
		}
		if j.started || time.Since(since) > stuckAfter {
			r.Interrupt()
			since = time.Now()
		}
		j.mutex.Unlock()
	}
}

// perform runs an entry or a command. What it prints is not held back.
func (r *REPL) perform(entry string) {
	if strings.TrimSpace(entry) == "" {
		return
	}
	r.limit(false)
	defer r.limit(true)
	word := strings.TrimSpace(entry)
	if word == "exit" || (word == "help" || word == "quit") && !slices.Contains(r.Prompt.Fields(nil), word) {
		entry = "." + word
	}
	var err error
	if isCommand(entry) {
		err = r.runCommand(entry)
	} else {
		r.entries++
		err = r.enter(fmt.Sprintf("entry%d", r.entries), []byte(entry))
	}
	if err != nil && !errors.Is(err, session.ErrExit) {
		r.report(err)
	}
}

func (r *REPL) show(text string) {
	if text != "" {
		_, _ = io.WriteString(r.Session.Output, strings.TrimSuffix(text, "\n")+"\n")
	}
}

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

// atEnd ends the session. After a pipe it waits first, as a run of a script does,
// for a command or a duration.
func (r *REPL) atEnd() {
	if s := r.Session; r.screen() == nil && (s.Command != nil || s.Duration > 0) {
		r.do(r.start)
		select {
		case <-s.TargetDone():
		case <-r.closed:
		}
	}
	r.Session.End()
	r.hurry(r.submit(func() {}))
}

func (r *REPL) cancel() {
	if r.watch == nil {
		r.Session.Log.Notice("Ctrl-D ends")
	}
	r.stopWatching()
}
