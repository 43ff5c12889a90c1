package sema

import (
	"fmt"
	"maps"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// The limits on loops.
const (
	// MaxOpenIterations is the most iterations of a loop that has no constant bound.
	MaxOpenIterations = 8192
	// MaxIterations is the most iterations of a loop with a constant bound, and of all nested loops of
	// one firing together. The limit exists because nothing else runs on the CPU meanwhile.
	MaxIterations = 1 << 20
	// Each loop takes a stack frame. The kernel allows 8, of which the main function takes one and
	// string functions up to two.
	maxLoopDepth = 5
)

// breakable checks a loop, and then continues at the place that break leads to.
func (c *checker) breakable(at diag.Span, check func(done *label)) {
	f := c.frame
	outer, done := f.breaks, c.newLabel()
	f.breaks = done
	c.path(func() { check(done) })
	f.breaks = outer
	c.place(done, at)
}

func (c *checker) whileLoop(s *syntax.While) {
	c.breakable(s.At, func(done *label) {
		c.loop(s.At, MaxOpenIterations, func(iteration *Node) {
			c.branch(s.Cond, false, done)
			c.stopIfUnreachable()
			c.limitIterations(iteration)
			c.block(s.Body)
		})
	})
}

func (c *checker) repeatLoop(s *syntax.Repeat) {
	c.breakable(s.At, func(done *label) {
		c.loop(s.At, MaxOpenIterations, func(iteration *Node) {
			c.limitIterations(iteration)
			c.scoped(func() {
				c.statements(s.Body)
				c.branch(s.Cond, true, done)
			})
		})
	})
}

func (c *checker) limitIterations(iteration *Node) {
	c.faultOn(c.test(OpEqual, iteration.At, iteration, intNode(MaxOpenIterations)), fmt.Sprintf("a loop went past %d turns", MaxOpenIterations))
}

// loop checks a loop that is not unrolled. Its body must leave it in iteration number last at the
// latest.
//
// The body is checked repeatedly until it is known which cells change from one iteration to the
// next, and what types they take. Those cells become the loop's parameters.
func (c *checker) loop(at diag.Span, last int64, body func(iteration *Node)) {
	c.repeat(Node{Op: OpLoop, At: at, Int: last + 1}, func() { body(c.word(OpIteration, at)) })
}

// walkMap checks a loop over the entries of a map.
func (c *checker) walkMap(state *capture.State, at diag.Span, body func(key, v value)) {
	s := c.shapes.shapeOf(state)
	if s.read = true; state.MayBeUnused && (s.Key.IsEmpty() || s.Value.IsEmpty()) {
		return
	} else if s.Key.IsEmpty() {
		fail(at, "store an entry in a probe, or in host code before this probe is attached", "nothing tells the type of the keys of '%s'", state.Name)
	}
	c.repeat(Node{Op: OpLoop, At: at, State: state}, func() {
		var v value = known{}
		if !s.Value.IsEmpty() {
			v = c.apply(OpEntryValue, s.Value, at)
		}
		body(c.apply(OpEntryKey, s.Key.NotNil(), at), v)
	})
}

// countEntries evaluates #m.
func (c *checker) countEntries(state *capture.State, at diag.Span) value {
	count := c.newCell("the count of entries")
	c.env.set(count, knownInt(0))
	c.walkMap(state, at, func(_, _ value) {
		c.env.set(count, c.word(OpAdd, at, c.node(term{c.env.held(count), at}), intNode(1)))
	})
	return c.env.held(count)
}

// repeat checks the body of an OpLoop, and adds a copy of that node.
func (c *checker) repeat(node Node, body func()) {
	at := node.At
	if c.loopDepth == maxLoopDepth {
		fail(at, "loops in the functions that it calls count too", "a probe's loops can be nested at most %d deep", maxLoopDepth)
	}
	changing := changes{types: map[*cell]types.Type{}, unusable: map[*cell]value{}}
	for round := 0; ; round++ {
		start := c.snapshot()
		loop := c.add(new(node))
		loop.Label = &Label{}
		cells := c.enterLoop(loop, &changing)
		head, outer := c.env.clone(), c.nodes
		c.nodes = nil
		c.loopDepth++
		c.path(func() {
			c.countIteration(at)
			body()
		})
		c.loopDepth--
		if c.env != nil && c.noteChanges(&changing, head, round) {
			c.rollBack(start)
			continue
		}
		if c.env != nil {
			again := c.add(&Node{Op: OpJump, Label: loop.Label})
			again.Carried = c.carry(cells, at)
		}
		if loop.Body, c.nodes, c.env = c.nodes, outer, nil; loop.State != nil {
			c.env = head
		}
		return
	}
}

// changes has the cells that a loop assigns to.
type changes struct {
	types    map[*cell]types.Type
	unusable map[*cell]value
}

func (c *checker) enterLoop(loop *Node, changing *changes) []*cell {
	cells := sortCells(slices.Collect(maps.Keys(changing.types)))
	loop.Carried = c.carry(cells, loop.At)
	for _, of := range cells {
		param := &Node{Op: OpParam, Type: changing.types[of]}
		loop.Label.Params = append(loop.Label.Params, param)
		c.env.set(of, param)
	}
	for of, v := range changing.unusable {
		c.env.set(of, v)
	}
	return cells
}

func (c *checker) carry(cells []*cell, at diag.Span) (nodes []*Node) {
	for _, of := range cells {
		v, _ := c.env.get(of)
		nodes = append(nodes, c.node(term{v, at}))
	}
	return nodes
}

// noteChanges compares the cells at the end of an iteration with those at its start, and reports
// whether it found a change that was not known yet.
func (c *checker) noteChanges(changing *changes, head *env, round int) (found bool) {
	for _, of := range sortCells(c.env.cells.unshared(head.cells, nil)) {
		before, existed := head.get(of)
		after := c.env.held(of)
		if !existed || after == nil || before == after || changing.unusable[of] != nil {
			continue
		}
		old, wasChanging := changing.types[of]
		t := old
		_, problem := c.widen(of.name, &t, head, before)
		if problem == nil {
			_, problem = c.widen(of.name, &t, c.env, after)
		}
		switch {
		case problem != nil:
			changing.unusable[of], found = *problem, true
			delete(changing.types, of)
		case !wasChanging || !types.Equal(old, t):
			changing.types[of], found = forceConvergence(old, t, round), true
		}
	}
	return found
}

// forceConvergence makes sure that repeated checking ends. If a string's capacity still grows after a
// few rounds, it gets the greatest capacity at once.
func forceConvergence(old, grown types.Type, round int) types.Type {
	const roundsBeforeJump = 3
	if round < roundsBeforeJump || old.Kind != grown.Kind {
		return grown
	}
	if grown.Kind == types.String && grown.Cap > old.Cap {
		grown.Cap = types.MaxString
	}
	grown.Fields = slices.Clone(grown.Fields)
	for i, field := range old.Fields {
		grown.Fields[i].Type = forceConvergence(field.Type, grown.Fields[i].Type, round)
	}
	return grown
}

// countIteration counts an iteration of a nested loop against MaxIterations, at run time.
func (c *checker) countIteration(at diag.Span) {
	if c.loopDepth < 2 {
		return
	}
	left := c.word(OpSub, at, c.node(term{c.env.held(c.iterationsLeft), at}), intNode(1))
	c.env.set(c.iterationsLeft, left)
	c.faultOn(c.test(OpLess, at, left, intNode(0)), fmt.Sprintf("loops inside loops went past %d turns in all", MaxIterations))
}
