package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A block is a list of statements being resolved.
type block struct {
	body    []syntax.Stmt
	current int            // the statement being resolved
	labels  map[string]int // the index of each in body
	// declarations has the indexes of the statements that declare locals.
	declarations []int
	// tail is the index from which the block has only labels. The block's locals are out of scope
	// there, so a goto may jump past their declarations.
	tail int
}

func (r *resolver) openBlock(body []syntax.Stmt, hasUntil bool) *block {
	b := &block{body: body, labels: map[string]int{}}
	r.frame.blocks = append(r.frame.blocks, b)
	for i, s := range body {
		if declared(s) != nil {
			b.declarations = append(b.declarations, i)
		}
		label, ok := s.(*syntax.Label)
		if !ok {
			b.tail = i + 1
			continue
		}
		b.current = i
		for _, open := range r.frame.blocks {
			if j, found := open.labels[label.Name]; found && j < open.current {
				r.fail(diag.Errorf(label.At, "label '%s' already defined on line %d", label.Name, open.body[j].Span().Line()).
					WithHint("give it another name"))
			}
		}
		b.labels[label.Name] = i
	}
	if hasUntil {
		b.tail = len(body)
	}
	return b
}

func (r *resolver) bindGoto(jump *syntax.Goto) {
	for _, b := range slices.Backward(r.frame.blocks) {
		target, found := b.labels[jump.Name]
		if !found {
			continue
		}
		jump.Target = b.body[target].(*syntax.Label)
		if target > b.current && target < b.tail {
			r.checkSkipped(jump, b, target)
		}
		return
	}
	if r.err != nil { // near misses are costly to find, and only the first error is reported
		return
	}
	var names []string
	for _, b := range r.frame.blocks {
		names = slices.AppendSeq(names, maps.Keys(b.labels))
	}
	standard := diag.Note{At: jump.At, Message: fmt.Sprintf("no visible label '%s' for <goto> at line %d", jump.Name, jump.At.Line())}
	r.fail(diag.Errorf(jump.At, "no visible label '%s' for goto", jump.Name).InLua(standard).WithHint(cmp.Or(
		diag.DidYouMean(jump.Name, names),
		"put ::"+jump.Name+":: in this block, or in one round it in the same function")))
}

// checkSkipped refuses a jump from the current statement past the declaration of a local.
func (r *resolver) checkSkipped(jump *syntax.Goto, b *block, target int) {
	next, _ := slices.BinarySearch(b.declarations, b.current)
	if next == len(b.declarations) || b.declarations[next] > target {
		return
	}
	v := declared(b.body[b.declarations[next]])
	r.fail(diag.Errorf(jump.At, "goto %s jumps into the scope of local '%s'", jump.Name, v.Name).
		WithNote(v.At, "declared here").
		WithHint("declare it before the goto, or put the skipped code in do ... end"))
}

// declared returns the first local that a statement declares, or nil.
func declared(s syntax.Stmt) *syntax.Variable {
	switch s := s.(type) {
	case *syntax.Local:
		return s.Vars[0]
	case *syntax.LocalFunction:
		return s.Var
	}
	return nil
}
