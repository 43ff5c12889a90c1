package repl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gtr/dsl/diag"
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

// withHintForShellHabit helps someone who types what follows gtr on the command line.
func withHintForShellHabit(err error, entry string) error {
	inEntry, _ := errors.AsType[*diag.Error](err)
	switch typed := match(`^\s*(probe|span|list|help|watch|load|save) +['"]?([\w*][^\s'"]*)`, entry); {
	case inEntry == nil || typed == nil:
	case typed[1] == "probe" || typed[1] == "span":
		inEntry.Hint = fmt.Sprintf("entries are Lua: %s(%q, function(args) count(comm()) end)", typed[1], typed[2])
	default:
		inEntry.Hint = fmt.Sprintf("a command starts with a dot: .%s %s", typed[1], typed[2])
	}
	return err
}

func (r *REPL) suggestName(name string) {
	if known := r.Prompt.Fields(nil); !slices.Contains(known, name) {
		if hint := diag.DidYouMean(name, append(known, r.commandNames()...)); hint != "" {
			r.Session.Log.Notice("nothing is named %s; %s", name, hint)
		}
	}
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

// record adds an entry to what .save writes. Of the expressions that it ends with,
// only the calls can stand in a script, and only they can have done anything.
func (r *REPL) record(file *diag.File, chunk *syntax.Function) {
	lines := []string{file.Text}
	if last := returned(chunk); last != nil {
		lines[0] = file.Text[:last.At.Start]
		for _, value := range last.Values {
			if _, isCall := value.(*syntax.Call); isCall {
				lines = append(lines, value.Span().Text())
			}
		}
	}
	for _, line := range lines {
		if strings.HasPrefix(line, "#") { // a #! line
			_, line, _ = strings.Cut(line, "\n")
		}
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "(") { // else it would call the line before
			line = ";" + line
		}
		if line != "" {
			r.transcript = append(r.transcript, line)
		}
	}
}
