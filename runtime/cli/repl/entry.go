package repl

import (
	"slices"
	"strings"

	"gtr/dsl/syntax"
)

// enter runs Lua, attaches its probes and shows its values. If it fails, probes,
// handlers and variables are as they were.
func (r *REPL) enter(name string, source []byte) error {
	s := r.Session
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
	before, undo, endReads := len(s.Members()), r.Prompt.Mark(), s.State.Reads()
	var values string
	changed, err := s.Enter(func() error {
		text, err := r.Prompt.Run(file)
		if err == nil {
			// To show a value is not to read it.
			defer s.State.Reads()(true)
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
	for _, m := range s.Members()[before:] {
		if m.IsOn() {
			s.Log.Notice("probe %d is on %v", m.Number, m)
		}
	}
	if before == 0 && len(s.Members()) > 0 && r.screen() != nil {
		s.Log.Notice(".watch shows the results as they come")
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
