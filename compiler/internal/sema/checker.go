package sema

import (
	"cmp"

	"gtr/compiler/capture"
	"gtr/dsl/syntax"
)

// A checker checks one probe at one site. It walks the syntax trees of the probe's functions,
// inlines calls and unrolls loops, and leaves the other jobs to its parts.
type checker struct {
	builder
	memory reader
	state  stateAccess
	output emitter
	shapes *shapeView
	tests  testLog

	batch *batch
	found *outcome // of the probe, at all its sites

	frame          *frame // the innermost call that is being inlined
	iterationsLeft *cell  // counts down in loops that are inside other loops
	// substitutes has values that replace some expressions while an atomic update is checked.
	substitutes map[syntax.Expr]value
}

func (b *batch) newChecker(probe *capture.Probe, site *siteView, found *outcome) *checker {
	c := &checker{batch: b, found: found, shapes: &shapeView{b.shapes, found.saw}}
	steps := &stepCounter{budget: &b.budget, annotate: c.withCaller}
	c.builder = builder{kernel: b.kernel, probe: probe, site: site, steps: steps, guessing: b.shapes.guessing}
	c.memory = reader{&c.builder}
	c.state = stateAccess{&c.builder, c.shapes}
	c.output = emitter{&c.builder, &c.memory}
	return c
}

// postpone notes an error that counts only if no shape grows any more, and lets checking go on.
func (c *checker) postpone(err error) { c.found.problem = cmp.Or(c.found.problem, err) }

// body runs check from a fresh start, and returns the code that it made.
func (c *checker) body(check func()) *Body {
	c.nodes, c.frame, c.unrolled, c.steps.taken = nil, nil, 1, 0
	c.env, c.tests = newEnv(), newTestLog()
	c.abort, c.iterationsLeft = &label{Label: &Label{}, dropsVariables: true}, c.newCell("")
	c.env.set(c.iterationsLeft, knownInt(MaxIterations))
	c.path(check)
	c.place(c.abort, c.probe.At)
	c.tests.failOnIntegerTests()
	body := c.batch.bodies.intern(prune(&Body{Nodes: c.nodes}))
	c.batch.budget.keep(c.found.add(body), c.probe.At)
	return body
}

// A snapshot is a point to which the checker can go back.
type snapshot struct {
	checker   checker
	frame     frame
	siteNamed bool
}

func (c *checker) snapshot() snapshot {
	s := snapshot{*c, *c.frame, c.site.named}
	s.checker.env = c.env.clone()
	return s
}

// rollBack undoes all that was checked since s was taken. A snapshot may be used only once.
// The steps that were spent stay spent, and new cells still get numbers of their own.
func (c *checker) rollBack(s snapshot) {
	for _, l := range c.jumpLog[len(s.checker.jumpLog):] {
		l.arrivals = l.arrivals[:len(l.arrivals)-1]
	}
	c.tests.rollBack(s.checker.tests)
	s.checker.cells, c.site.named = c.cells, s.siteNamed
	*c = s.checker
	*c.frame = s.frame
}
