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
	// maxBatchSteps bounds that of all together, beyond the first freeSteps of each.
	maxBatchSteps = 1_000_000
	freeSteps     = 300
	// valuesPerStep is how many values a step may carry to a label, or copy to a record.
	valuesPerStep = 4
	maxCallDepth  = 64
)

// maxTableBytes bounds the captured tables that go to the kernel, all together.
const maxTableBytes = 64 << 20

// An overrun unwinds all of the checking: a second try would only take as long again.
type overrun struct{ *diag.Error }

func (c *checker) step(at diag.Span) { c.spend(1, at) }

func (c *checker) spend(steps int, at diag.Span) {
	const copies = "each call and each turn of a short loop is a copy of its code"
	if c.steps += steps; c.steps > maxSteps {
		panic(overrun{c.withCaller(diag.Errorf(at, "this probe is too large: it has more than %d statements and expressions", maxSteps)).
			WithHint(copies + "; do less in one probe")})
	}
	if c.steps <= freeSteps {
		return
	}
	if c.stepsLeft -= steps; c.stepsLeft < 0 {
		panic(overrun{c.withCaller(diag.Errorf(at, "the probes are too large: together they have more than %d statements and expressions", maxBatchSteps)).
			WithHint(copies + ", and so is each site at which a probe reads args; probe fewer sites, or do less at each")})
	}
}

// withCaller points to the call in the probe's own function that has led here.
func (c *checker) withCaller(problem *diag.Error) *diag.Error {
	for f := c.frame; f != nil && f.caller != nil; f = f.caller {
		if f.caller.caller == nil {
			return problem.WithNote(f.at, "by way of this call")
		}
	}
	return problem
}

// tooLarge says why values of a type cannot be kept or sent, if they cannot.
func tooLarge(t types.Type) *unusable {
	if err := t.CheckSize(); err != nil {
		return &unusable{err.Error(), "keep fewer fields, or give str, buf and stacks a smaller maximum"}
	}
	return nil
}

func (c *checker) checkSize(t types.Type, at diag.Span) {
	if problem := tooLarge(t); problem != nil {
		c.usable(term{*problem, at})
	}
}

func (c *checker) limitFields(r *record, at diag.Span) {
	if len(r.keys) > types.MaxFields {
		c.fail(at, "a table from outside the probe may be longer", "%v", types.ErrTooManyFields)
	}
}

func (c *checker) limitTables(table *Table, at diag.Span) {
	if c.tableBytes += len(table.Entries) * (table.Key.EntrySize() + table.Value.EntrySize()); c.tableBytes > maxTableBytes {
		panic(overrun{diag.Errorf(at, "the tables that probes index at run time take more than %d MiB", maxTableBytes>>20).
			WithHint("each entry takes as much as the largest key and value; shorten those, or look them up in a handler")})
	}
}

// keep counts the code that a probe has come to, once for all the sites that share it.
func (c *checker) keep(body *Body) {
	if c.found.bodies[body] {
		return
	}
	c.found.bodies[body] = true
	Walk(body.Nodes, func(*Node) {
		c.found.nodes++
		c.kept++
	})
	const operationsPerNode = 3 // about what one is lowered to, and takes the memory of
	if c.kept*operationsPerNode > object.MaxOperations {
		panic(overrun{object.TooManyOperations(c.probe.At)})
	}
}
