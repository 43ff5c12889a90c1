package resolve

import (
	"cmp"
	"maps"
	"slices"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A block is a list of statements being resolved.
type block struct {
	body    []syntax.Stmt
	current int            // the statement being resolved
	labels  map[string]int // where each stands in body
	// From this statement on there are only labels, and the block's locals are out of scope.
	tail int
}

func (r *resolver) openBlock(body []syntax.Stmt, hasUntil bool) *block {
	b := &block{body: body, labels: map[string]int{}}
	r.frame.blocks = append(r.frame.blocks, b)
	for i, s := range body {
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
			r.checkSkipped(jump, b.body[b.current:target])
		}
		return
	}
	var names []string
	for _, b := range r.frame.blocks {
		names = slices.AppendSeq(names, maps.Keys(b.labels))
	}
	r.fail(diag.Errorf(jump.At, "no visible label '%s' for goto", jump.Name).WithHint(cmp.Or(
		diag.DidYouMean(jump.Name, names),
		"put ::"+jump.Name+":: in this block, or in one round it in the same function")))
}

func (r *resolver) checkSkipped(jump *syntax.Goto, skipped []syntax.Stmt) {
	for _, s := range skipped {
		var v *syntax.Variable
		switch s := s.(type) {
		case *syntax.Local:
			v = s.Vars[0]
		case *syntax.LocalFunction:
			v = s.Var
		default:
			continue
		}
		r.fail(diag.Errorf(jump.At, "goto %s jumps into the scope of local '%s'", jump.Name, v.Name).
			WithNote(v.At, "declared here").
			WithHint("declare it before the goto, or put the skipped code in do ... end"))
		return
	}
}
