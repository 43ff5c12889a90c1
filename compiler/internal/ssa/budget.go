package ssa

import "gtr/dsl/diag"

// These bound the time and the memory of a compilation. A program reaches the limit
// on its instructions well before the first.
const (
	maxOperations      = 250_000
	maxBatchOperations = 1_000_000
)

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
	case budget.spent > maxBatchOperations:
		panic(Overrun{diag.Errorf(budget.lastAt, "the probes are too large: together they have more than %d operations", maxBatchOperations).
			WithHint("sites whose arguments differ each get a copy of the code; probe fewer sites, or do less at each")})
	}
}

// LessCodeHint is for a program that is past a limit on its size.
const LessCodeHint = "all probes on a site count together, and each call of a function is a copy of it; use a loop or a table, or move work to a handler"
