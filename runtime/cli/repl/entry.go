package repl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gtr/dsl/syntax"
	"gtr/runtime/session"
)

// enter runs Lua, attaches its probes and shows its values. If it fails, probes,
// handlers and variables are as they were.
func (r *REPL) enter(name string, source []byte) error {
	file, err := syntax.Decode(name, source)
	if err == nil {
		err = syntax.RefuseBpftrace(file)
	}
	if err != nil {
		return err
	}
	chunk, err := syntax.ParseEntry(file)
	if err != nil {
		return withHintForShellHabit(err, file.Text)
	}
	if looksAtResults(chunk) {
		r.startIfReady()
	}
	before, undo, endReads := len(r.Live.Probes.All()), r.prompt.Mark(), r.Live.Store.TrackReads()
	var values string
	changed, err := r.transact(func() error {
		text, err := r.prompt.Run(file)
		if err == nil {
			// To show a value is not to read it.
			defer r.Live.Store.TrackReads()(true)
			values, err = text()
		}
		return err
	})
	// A question changes nothing, so it has no part in a saved script, and does not
	// keep an aggregation from being printed at the end.
	mayBeQuestion := !changed && !setsVariables(chunk)
	hasRead := endReads(mayBeQuestion || err != nil)
	if err != nil {
		undo()
		return err
	}
	if !mayBeQuestion || !hasRead {
		r.record(file, chunk)
	}
	for _, m := range r.Live.Probes.All()[before:] {
		if m.IsOn() {
			r.Log.Notice("probe %d is on %v", m.Number, m)
		}
	}
	if before == 0 && len(r.Live.Probes.All()) > 0 && r.screen() != nil {
		r.Log.Notice(".watch shows the results as they come")
	}
	r.show(values)
	if name := strings.TrimSpace(file.Text); values == "nil" && match(`^\w+$`, name) != nil {
		r.suggestName(name)
	}
	return nil
}

// returned gives the expressions that an entry is, or ends with.
func returned(chunk *syntax.Function) *syntax.Return {
	if len(chunk.Body) == 0 {
		return nil
	}
	last, _ := chunk.Body[len(chunk.Body)-1].(*syntax.Return)
	return last
}

// looksAtResults reports whether an entry is an expression that sets nothing up.
func looksAtResults(chunk *syntax.Function) bool {
	looks := len(chunk.Body) == 1 && returned(chunk) != nil
	declarers := []string{"probe", "span", "sample", "object", "every", "after", "on_start", "on_exit", "require", "dofile"}
	syntax.Walk(chunk, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Function:
			looks = looks && n == chunk
		case *syntax.Name:
			looks = looks && !slices.Contains(declarers, n.Name)
		}
		return looks
	})
	return looks
}

func setsVariables(chunk *syntax.Function) (sets bool) {
	syntax.Walk(chunk, func(n syntax.Node) bool {
		_, assigns := n.(*syntax.Assign)
		sets = sets || assigns
		return !sets
	})
	return sets || slices.ContainsFunc(chunk.Body, func(s syntax.Stmt) bool {
		_, isLocal := s.(*syntax.Local)
		_, isFunction := s.(*syntax.LocalFunction)
		return isLocal || isFunction
	})
}

// transact runs host code and attaches its probes. It reports whether that has added or detached
// any probe or handler. If either step fails, probes and handlers are as they were.
func (r *REPL) transact(code func() error) (changed bool, err error) {
	handlers, probes := r.Session.Handlers.Checkpoint(), r.Live.Begin()
	if err := r.Session.Call(code); err != nil {
		// After exit(), the entry's on_exit handlers are still to run.
		if probes.Rollback(); !errors.Is(err, session.ErrExit) {
			handlers.Restore()
		}
		return false, err
	}
	changed = probes.Apply() || handlers.HasAdditions()
	// An on_start handler is due now, and must run before the command starts.
	r.Session.RunDueTimers()
	return changed, nil
}

// withoutEffect runs host code, and undoes whatever it declares or detaches.
func (r *REPL) withoutEffect(code func() error) error {
	rollBack := errors.New("roll back")
	if _, err := r.transact(func() error { return cmp.Or(code(), rollBack) }); !errors.Is(err, rollBack) {
		return err
	}
	return nil
}
