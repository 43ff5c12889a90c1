package sema

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A loop with a constant count is always unrolled if that makes at most alwaysUnroll copies of its
// body. Up to mayUnroll copies, it is unrolled if it does not compile otherwise, as when its body
// needs the index as a constant.
const (
	alwaysUnroll = 16
	mayUnroll    = 256
)

// counted checks a loop of count iterations. It passes the number of each, from 0, to iteration.
func (c *checker) counted(at diag.Span, count int64, done *label, iteration func(number value)) {
	if count > MaxIterations {
		fail(at, "nothing else runs on the CPU meanwhile; do long work in host code",
			"a loop in a probe can take at most %d turns", MaxIterations)
	}
	copies := count * c.unrolled
	if copies > alwaysUnroll && count > 1 {
		start := c.snapshot()
		err := attempt(func() {
			c.loop(at, count, func(number *Node) {
				c.jumpIf(term{c.test(OpEqual, at, number, intNode(count)), at}, true, done, list{})
				iteration(number)
			})
		})
		if problem, ok := errors.AsType[*diag.Error](err); ok && copies > mayUnroll && needsConstant(problem) {
			err = problem.WithNote(at, fmt.Sprintf("loops of more than %d turns are not unrolled, so the index is no constant", mayUnroll))
		}
		if err == nil || copies > mayUnroll {
			check(at, err)
			return
		}
		c.rollBack(start)
	}
	outer := c.unrolled
	c.unrolled = copies
	for i := range count {
		c.path(func() { iteration(knownInt(i)) })
	}
	c.unrolled = outer
}

func needsConstant(problem *diag.Error) bool {
	return len(problem.Notes) == 0 && strings.Contains(problem.Message+problem.Hint, "constant")
}

func (c *checker) iteration(vars []*syntax.Variable, values list, body []syntax.Stmt) {
	c.scoped(func() {
		for i, v := range vars {
			c.declare(v, values.get(i, v.At).value)
		}
		c.statements(body)
	})
}

func (c *checker) numericFor(s *syntax.NumericFor) {
	at := s.At.To(s.Limit.Span())
	start, limit, step := c.expr(s.Start), c.expr(s.Limit), term{knownInt(1), at}
	if s.Step != nil {
		step = c.expr(s.Step)
	}
	if step.value == knownInt(0) {
		fail(step.at, "", "'for' step is zero")
	}
	limit, endless := c.wholeLimit(limit, step)
	first, end, stride := c.integer(start, "'for' initial value"), c.integer(limit, "'for' limit"), c.integer(step, "'for' step")
	body := func(number value) {
		offset := c.arithmetic(syntax.Mul, term{number, at}, step, at)
		c.iteration([]*syntax.Variable{s.Var}, single(c.arithmetic(syntax.Add, start, term{offset, at}, at), at), s.Body)
	}
	c.breakable(at, func(done *label) {
		if count, ok := constantCount(start, limit, step); ok && !endless {
			c.counted(at, count, done, body)
			return
		}
		last := c.lastIteration(first, end, stride, at, done)
		c.loop(at, MaxOpenIterations, func(number *Node) {
			c.jumpIf(term{c.test(OpUnsignedLess, at, last, number), at}, true, done, list{})
			c.limitIterations(number)
			body(number)
		})
	})
}

// wholeLimit rounds a limit that has a fraction as Lua does. A limit beyond all integers, such as
// math.huge, makes the loop endless.
func (c *checker) wholeLimit(limit, step term) (whole term, endless bool) {
	f, isFloat := constantOf[capture.Float](limit.value)
	stride, isConstant := constantOf[capture.Int](step.value)
	switch {
	case !isFloat || !isConstant || math.IsNaN(float64(f)):
		return limit, false
	case f >= math.MaxInt64:
		return term{knownInt(math.MaxInt64), limit.at}, true
	case f <= math.MinInt64:
		return term{knownInt(math.MinInt64), limit.at}, true
	case stride > 0:
		return term{knownInt(int64(math.Floor(float64(f)))), limit.at}, false
	}
	return term{knownInt(int64(math.Ceil(float64(f)))), limit.at}, false
}

func constantCount(start, limit, step term) (int64, bool) {
	from, ok1 := constantOf[capture.Int](start.value)
	to, ok2 := constantOf[capture.Int](limit.value)
	stride, ok3 := constantOf[capture.Int](step.value)
	if !ok1 || !ok2 || !ok3 {
		return 0, false
	}
	if stride < 0 {
		from, to, stride = to, from, -stride
	}
	if from > to {
		return 0, true
	}
	return int64(min(uint64(to-from)/uint64(stride), MaxIterations)) + 1, true
}

// lastIteration returns the number of a numeric loop's last iteration. It jumps to done if the loop does
// not run at all.
func (c *checker) lastIteration(first, end, stride *Node, at diag.Span, done *label) *Node {
	if stride.Op != OpConst {
		c.faultOn(c.test(OpEqual, at, stride, intNode(0)), "'for' step is zero")
	}
	down := c.test(OpLess, at, stride, intNode(0))
	low, high := c.word(OpSelect, at, down, end, first), c.word(OpSelect, at, down, first, end)
	c.jumpIf(term{c.test(OpLess, at, high, low), at}, true, done, list{})
	magnitude := c.word(OpSelect, at, down, c.word(OpSub, at, intNode(0), stride), stride)
	return c.word(OpUnsignedDiv, at, c.word(OpSub, at, high, low), magnitude)
}

func (c *checker) genericFor(s *syntax.GenericFor) {
	at := s.At.To(s.Values[len(s.Values)-1].Span())
	values := c.exprs(s.Values)
	body := func(key, v value) { c.iteration(s.Vars, list{terms: []term{{key, at}, {v, at}}}, s.Body) }
	c.breakable(at, func(done *label) {
		it, overTable := values.get(0, at).value.(iterator)
		if !overTable {
			c.iterate(s, values, at, done)
		} else if table, isTable := constantOf[*capture.Table](it.over.value); isTable {
			c.walkTable(table, it, at, done, body)
		} else if state, isMap := constantOf[*capture.State](it.over.value); isMap {
			c.walkMap(state, at, body)
		} else {
			c.walkRecord(it, done, body)
		}
	})
}

// iterate checks a generic for loop whose iterator is a function of the script.
func (c *checker) iterate(s *syntax.GenericFor, values list, at diag.Span, done *label) {
	if !c.isNil(values.get(3, at)) {
		fail(values.terms[3].at, "", "a loop in a probe cannot have a closing value")
	}
	control := c.newCell("the loop's control variable")
	c.env.set(control, values.get(2, at).value)
	c.loop(at, MaxOpenIterations, func(number *Node) {
		results := c.invoke(values.get(0, at), list{terms: []term{values.get(1, at), {c.env.held(control), at}}}, at, nil)
		c.jumpIfNil(results.get(0, at), done)
		c.limitIterations(number)
		for _, result := range results.terms {
			if n, isNode := result.value.(*Node); isNode {
				n.nilChecked = true // an iterator gives all its results or none
			}
		}
		c.env.set(control, results.terms[0].value)
		c.iteration(s.Vars, results, s.Body)
	})
}

func (b *builder) jumpIfNil(t term, to *label) {
	b.jumpIf(term{b.equal(t, term{known{}, t.at}, t.at), t.at}, true, to, list{})
}

func (c *checker) walkRecord(it iterator, done *label, body func(key, v value)) {
	at := it.over.at
	keys, _ := c.entriesOf(it.over.value)
	for i := 0; i < len(keys) || it.indexed; i++ {
		c.steps.step(at)
		key, skip := knownInt(int64(i+1)), done
		if !it.indexed {
			key, skip = known{Value: capture.KeyOfField(keys[i])}, c.newLabel()
		}
		c.path(func() {
			field := c.recordIndex(it.over, term{key, at}, at)
			c.jumpIfNil(term{field, at}, skip)
			body(key, field)
		})
		if skip != done {
			c.place(skip, at)
		}
		c.stopIfUnreachable()
	}
}

// iteratorOver implements ipairs and pairs.
func (call *builtinCall) iteratorOver(indexed bool) value {
	over := call.arg(0)
	_, isTable := constantOf[*capture.Table](over.value)
	_, isRecord := over.value.(*record)
	state, isState := constantOf[*capture.State](over.value)
	if isState && state.Kind == capture.Map && !indexed {
		return iterator{over, false}
	}
	if call.runTimeType(over).Kind == types.Record {
		call.requirePresent(over, "walked")
	} else if !isTable && !isRecord {
		hint, takes := "", "a captured table or a record"
		if !indexed {
			takes = "a map(), " + takes
		}
		if isState && state.Kind == capture.Map {
			hint = "pairs walks a map"
		} else if isState {
			hint = "walk it in host code, for instance in every() or on_exit()"
		}
		fail(over.at, hint, "in a probe, %s takes %s, not %s", call.name, takes, call.describe(over))
	}
	return iterator{over, indexed}
}
