package repl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gtr/dsl/syntax"
	"gtr/runtime/session"
)

// enter runs an entry of Lua, attaches its probes and shows its values. If any of that fails, it restores the
// probes, handlers and variables to what they were before.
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
			// An aggregation that host code has read is not printed at the end. Merely showing it does not count as
			// reading.
			defer r.Live.Store.TrackReads()(true)
			values, err = text()
		}
		return err
	})
	// An entry that only inspects results is left out of the script that .save writes. Its reads are also
	// forgotten, so that the aggregations are still printed at the end.
	mayOnlyInspect := !changed && !setsVariables(chunk)
	hasRead := endReads(mayOnlyInspect || err != nil)
	if err != nil {
		undo()
		return err
	}
	if !mayOnlyInspect || !hasRead {
		r.record(file, chunk)
	}
	for _, m := range r.Live.Probes.All()[before:] {
		if m.IsOn() {
			r.Log.Notice("probe %d is on %v", m.Number, m)
		}
	}
	if before == 0 && len(r.Live.Probes.All()) > 0 && r.screen != nil {
		r.Log.Notice(".watch shows the results as they come")
	}
	r.show(values)
	if name := strings.TrimSpace(file.Text); values == "nil" && match(`^\w+$`, name) != nil {
		r.suggestName(name)
	}
	return nil
}

// finalReturn returns the return statement that ends an entry, or nil. The parser turns an entry's final
// expressions into such a statement.
func finalReturn(chunk *syntax.Function) *syntax.Return {
	if len(chunk.Body) == 0 {
		return nil
	}
	last, _ := chunk.Body[len(chunk.Body)-1].(*syntax.Return)
	return last
}

// looksAtResults reports whether an entry is just an expression that declares no probes or handlers. The user has
// then probably finished setting up, so the command can start.
func looksAtResults(chunk *syntax.Function) bool {
	looks := len(chunk.Body) == 1 && finalReturn(chunk) != nil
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

// transact runs host code and attaches the probes that it declares. It reports whether any probe or handler was
// added or detached. If either step fails, it restores the probes and handlers.
func (r *REPL) transact(code func() error) (changed bool, err error) {
	handlers, probes := r.Session.Handlers.Checkpoint(), r.Live.Begin()
	if err := r.Session.Call(code); err != nil {
		// If the entry called exit(), keep its handlers, because its on_exit handlers must still run.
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
