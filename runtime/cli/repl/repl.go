// Package repl reads entries from a terminal or a pipe, and runs them in a session that goes on tracing meanwhile.
//
// An entry is Lua code, or a command that starts with a dot. Each Lua entry is a transaction: if it fails, its
// probes, handlers and variables are undone. Input is read on a goroutine of its own. Everything that touches the
// session or Lua is passed to the session's goroutine by the method do.
//
// The package may import any other in runtime, but not gopher-lua.
package repl

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/cli/host"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/lua/api"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

// A Config is what a REPL works with.
type Config struct {
	// Host must be a live host, made with Interactive and Costs set.
	*host.Host
	// List returns the text that gtr list would print. Explain formats an error for the user.
	List    func(pattern string, verbose bool) (string, error)
	Explain func(error) string
}

// A REPL is a session's Console.
type REPL struct {
	Config
	prompt   *api.Prompt
	input    input
	screen   *terminal.Screen // nil if the input is a pipe
	stream   *terminal.Stream // where results reach the screen; nil likewise
	requests chan func() error
	closed   chan struct{}

	// Only the session's goroutine uses the following fields.
	entries    int
	transcript []string
	failed     bool
	started    bool // whether the traced command has been started
	watch      *watch
}

func newREPL(config Config) *REPL {
	return &REPL{Config: config, prompt: config.Tracer.NewPrompt(), requests: make(chan func() error), closed: make(chan struct{})}
}

// Run takes entries until the session ends, and returns the exit status.
func (r *REPL) Run() (int, error) {
	go r.read()
	status, err := r.Session.Interact(r)
	if r.failed && r.screen == nil {
		status = 1
	}
	return status, err
}

// Requests returns the channel from which the session takes work to run on its goroutine.
func (r *REPL) Requests() <-chan func() error { return r.requests }

// HandlerFailed is called by the session when a handler has raised an error.
func (r *REPL) HandlerFailed(err error) {
	r.report(err)
	r.Log.Printf("gtr: that handler will not be called again")
}

// Close is called by the session when it ends.
func (r *REPL) Close() {
	close(r.closed)
	if r.screen != nil {
		r.screen.Close()
	}
}

func (r *REPL) report(err error) {
	r.failed = true
	if errors.Is(err, vm.ErrInterrupted) {
		r.Log.Printf("interrupted")
	} else {
		r.Log.Printf("%s", r.Explain(err))
	}
}

func (r *REPL) read() {
	defer func() {
		if value := recover(); value != nil {
			bug := &diag.InternalError{Problem: fmt.Sprint(value), Dump: string(debug.Stack())}
			r.send(func() error { return bug })
		}
	}()
	go r.announceEnd()
	for {
		text, err := r.input.Read()
		switch {
		case errors.Is(err, terminal.ErrCancelled):
			if text == "" {
				r.interrupt(r.submit(r.cancel))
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

// perform runs one entry or command. The limit on results is lifted meanwhile, so that all of its output is shown.
func (r *REPL) perform(entry string) {
	if strings.TrimSpace(entry) == "" {
		return
	}
	r.limit(false)
	defer r.limit(true)
	word := strings.TrimSpace(entry)
	if word == "exit" || (word == "help" || word == "quit") && !slices.Contains(r.prompt.Fields(nil), word) {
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
		_, _ = io.WriteString(r.Results, strings.TrimSuffix(text, "\n")+"\n")
	}
}

// atEnd ends the session at the end of the input. If the input was a pipe and there is a command or a duration, it
// first waits for that to finish, as gtr run would.
func (r *REPL) atEnd() {
	if r.screen == nil && (r.Live.Target.Command != nil || r.Live.Duration > 0) {
		r.do(r.start)
		select {
		case <-r.Live.Target.Done():
		case <-r.closed:
		}
	}
	r.Session.Stop()
	r.interrupt(r.submit(func() {}))
}

func (r *REPL) cancel() {
	if r.watch == nil {
		r.Log.Notice("Ctrl-D ends")
	}
	r.stopWatching()
}
