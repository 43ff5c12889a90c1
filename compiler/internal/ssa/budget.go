package ssa

import (
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// maxOperations is for one program, which reaches the limit on its instructions well before.
const maxOperations = 250_000

// A Budget counts the operations of programs that are built together.
type Budget struct {
	spent  int
	lastAt diag.Span // in the script
}

// An Overrun is the panic of a Builder that has passed a limit.
type Overrun struct{ *diag.Error }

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
		panic(Overrun{diag.Errorf(budget.lastAt, "this probe is too large: it has more than %d operations", maxOperations).WithHint(LessCodeHint)})
	case budget.spent > object.MaxOperations:
		panic(Overrun{object.TooManyOperations(budget.lastAt)})
	}
}

// LessCodeHint is for a program that is past a limit on its size.
const LessCodeHint = "all probes on a site count together, and each call of a function is a copy of it; use a loop or a table, or move work to a handler"
