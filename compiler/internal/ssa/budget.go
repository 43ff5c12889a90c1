package ssa

import (
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// maxOperations bounds one program. It only stops runaway growth early: a program reaches the limit
// on instructions well before this one.
const maxOperations = 250_000

// A Budget counts the operations of programs that are built together.
type Budget struct {
	spent  int
	lastAt diag.Span // in the script
}

// A LimitExceeded is the value with which a Builder panics when it passes a limit.
type LimitExceeded struct{ *diag.Error }

// NewBuilder starts an empty program that draws on the budget.
func (budget *Budget) NewBuilder() *Builder {
	b := NewBuilder()
	b.budget = budget
	return b
}

func (b *Builder) spend() {
	budget := b.budget
	if budget == nil {
		return
	}
	if b.At.File != nil {
		budget.lastAt = b.At
	}
	b.spent++
	budget.spent++
	switch {
	case b.spent > maxOperations:
		panic(LimitExceeded{diag.Errorf(budget.lastAt, "this probe is too large: it has more than %d operations", maxOperations).WithHint(LessCodeHint)})
	case budget.spent > object.MaxOperations:
		panic(LimitExceeded{object.TooManyOperations(budget.lastAt)})
	}
}

// LessCodeHint is for a program that is past a limit on its size.
const LessCodeHint = "all probes on a site count together, and each call of a function is a copy of it; use a loop or a table, or move work to a handler"
