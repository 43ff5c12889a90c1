package sema

import (
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A step is one statement or expression, after inlining and unrolling.
const (
	// maxSteps bounds the checking of one function at one site.
	maxSteps = 300_000
	// maxBatchSteps bounds the checking of all functions at all sites together. The first freeSteps
	// of each do not count.
	maxBatchSteps = 1_000_000
	freeSteps     = 300
	// valuesPerStep is how many values may be passed to a label, or copied to a record, for the
	// cost of one step.
	valuesPerStep = 4
	maxCallDepth  = 64
)

// maxTableBytes bounds the captured tables that go to the kernel, all together.
const maxTableBytes = 64 << 20

// A limitExceeded is the panic for a script that is past a limit. It ends all checking at once,
// since another round would only take as long again.
type limitExceeded struct{ *diag.Error }

// A budget is how much more work a batch may cause.
type budget struct {
	stepsLeft int
	nodesKept int // in the latest outcomes of all probes
}

// keep accounts for the nodes of a finished body.
func (b *budget) keep(nodes int, probe diag.Span) {
	// A node is lowered to about this many operations, and takes about as much memory as they do.
	const operationsPerNode = 3
	if b.nodesKept += nodes; b.nodesKept*operationsPerNode > object.MaxOperations {
		panic(limitExceeded{object.TooManyOperations(probe)})
	}
}

// A stepCounter counts the steps of one function at one site, and charges them to the batch.
type stepCounter struct {
	*budget
	taken int
	// annotate adds to an error the call that has led to the current place.
	annotate func(*diag.Error) *diag.Error
}

func (s *stepCounter) step(at diag.Span) { s.spend(1, at) }

func (s *stepCounter) spend(steps int, at diag.Span) {
	const copies = "each call and each turn of a short loop is a copy of its code"
	if s.taken += steps; s.taken > maxSteps {
		panic(limitExceeded{s.annotate(diag.Errorf(at, "this probe is too large: it has more than %d statements and expressions", maxSteps)).
			WithHint(copies + "; do less in one probe")})
	}
	if s.taken <= freeSteps {
		return
	}
	if s.stepsLeft -= steps; s.stepsLeft < 0 {
		panic(limitExceeded{s.annotate(diag.Errorf(at, "the probes are too large: together they have more than %d statements and expressions", maxBatchSteps)).
			WithHint(copies + ", and so is each site at which a probe reads args; probe fewer sites, or do less at each")})
	}
}

// tooLarge returns the reason why values of a type are too large to store or send, or nil if they
// are not.
func tooLarge(t types.Type) *unusable {
	if err := t.CheckSize(); err != nil {
		return &unusable{err.Error(), "keep fewer fields, or give str, buf and stacks a smaller maximum"}
	}
	return nil
}

func checkSize(t types.Type, at diag.Span) {
	if problem := tooLarge(t); problem != nil {
		fail(at, problem.hint, "%s", problem.problem)
	}
}

func limitFields(r *record, at diag.Span) {
	if len(r.keys) > types.MaxFields {
		fail(at, "a table from outside the probe may be longer", "%v", types.ErrTooManyFields)
	}
}
