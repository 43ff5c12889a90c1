package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// ended turns the flow that has ended a loop's body into that of the whole loop.
func ended(next flow) flow {
	if next == leaveLoop {
		return proceed
	}
	return next
}

func (c *compiler) loop(s syntax.Stmt) statement {
	defer c.nest()()
	at := c.site(s, "")
	switch s := s.(type) {
	case *syntax.While:
		holds, body := c.condition(s.Cond), c.block(s.Body)
		return func(f *frame) flow {
			for holds(f) {
				if next := body(f); next != proceed {
					return ended(next)
				}
				f.poll(at)
			}
			return proceed
		}
	case *syntax.Repeat:
		body := c.blockThen(s.Body, func() statement {
			return c.ifStatement(&syntax.If{Cond: s.Cond, Then: []syntax.Stmt{&syntax.Break{}}})
		})
		return func(f *frame) flow {
			for {
				if next := body(f); next != proceed {
					return ended(next)
				}
				f.poll(at)
			}
		}
	case *syntax.NumericFor:
		return c.numericFor(s, at)
	}
	return c.genericFor(s.(*syntax.GenericFor))
}

type numericLoop struct {
	at       *site
	variable local
	body     statement
}

func (c *compiler) numericFor(s *syntax.NumericFor, at *site) statement {
	stride := s.Step
	if stride == nil {
		stride = &syntax.Int{Value: 1}
	}
	start, limit, step := c.term(s.Start), c.term(s.Limit), c.term(stride)
	loop := &numericLoop{at: at, variable: c.declare(s.Var)[0]}
	loop.body = c.block(s.Body)
	return func(f *frame) flow {
		first, last, by := start.in(f), limit.in(f), step.in(f)
		f.at = at
		if first.isInt() && by.isInt() {
			return loop.overIntegers(f, first.bits, last, by.bits)
		}
		bound, stride := loopNumber(last, "limit"), loopNumber(by, "step")
		return loop.overFloats(f, loopNumber(first, "initial value"), bound, stride)
	}
}

func loopNumber(value register, what string) float64 {
	x, ok := ToFloat(toNumber(value.box()))
	if !ok {
		raiseAtOperator("bad 'for' " + what + " (number expected, got " + TypeName(value.ref) + ")")
	}
	return x
}

func checkStep(isZero bool) {
	if isZero {
		panic((&failure{message: "'for' step is zero", fault: true}).thrown())
	}
}

// overIntegers counts its iterations beforehand, so that the variable cannot overflow.
func (l *numericLoop) overIntegers(f *frame, n int64, limit register, step int64) flow {
	checkStep(step == 0)
	last, reachable := limit.bits, true
	if !limit.isInt() {
		last, reachable = lastInteger(limit, step > 0)
	}
	if !reachable || step > 0 && n > last || step < 0 && n < last {
		return proceed
	}
	left := uint64(last - n)
	if step < 0 {
		left = uint64(n-last) / uint64(-step)
	} else if step > 1 {
		left /= uint64(step)
	}
	for ; ; n, left = n+step, left-1 {
		l.variable.bind(f, intRegister(n))
		if next := l.body(f); next != proceed || left == 0 {
			return ended(next)
		}
		f.poll(l.at)
	}
}

// lastInteger returns the last integer that a loop can reach before a limit that is not an integer.
// reachable is false if every integer is past the limit.
func lastInteger(limit register, upward bool) (last int64, reachable bool) {
	if n, ok := ToInt(toNumber(limit.box())); ok {
		return n, true
	}
	switch bound := loopNumber(limit, "limit"); {
	case math.IsNaN(bound):
		return 0, false
	case bound >= math.MaxInt64:
		return math.MaxInt64, upward
	case bound < math.MinInt64:
		return math.MinInt64, !upward
	case upward:
		return int64(math.Floor(bound)), true
	default:
		return int64(math.Ceil(bound)), true
	}
}

func (l *numericLoop) overFloats(f *frame, x, limit, step float64) flow {
	checkStep(step == 0)
	for ; step > 0 && x <= limit || step < 0 && x >= limit; x += step {
		l.variable.bind(f, floatRegister(x))
		if next := l.body(f); next != proceed {
			return ended(next)
		}
		f.poll(l.at)
	}
	return proceed
}

type genericLoop struct {
	at *site
	// state is the first of four slots, for the iterator, its state, the control value and the
	// closing value. The variables follow.
	state     int
	variables []local
	body      statement
}

func (c *compiler) genericFor(s *syntax.GenericFor) statement {
	const stateName = "(for state)"
	state := c.reserve(4)
	values := c.list(s.Values)
	c.top = state
	for range 4 {
		c.declare(&syntax.Variable{Name: stateName})
	}
	run := c.closingAfter(s, func(f *frame) register { return f.slots[state+3] }, stateName, func() statement {
		loop := &genericLoop{at: c.site(s, ""), state: state, variables: c.declare(s.Vars...)}
		loop.body = c.block(s.Body)
		return loop.run
	})
	return func(f *frame) flow {
		values.fill(f, f.slots[state:state+4])
		return run(f)
	}
}

// run walks a table itself if the iterator is that of pairs or ipairs, and otherwise calls it.
func (l *genericLoop) run(f *frame) flow {
	t, L := f.thread, f.thread.state
	iterator, state, control := f.slots[l.state].box(), f.slots[l.state+1].box(), f.slots[l.state+2]
	function, _ := iterator.(*lua.LFunction)
	table, isTable := state.(*lua.LTable)
	isPairs := isTable && function == t.vm.next && isNil(control.ref)
	isIpairs := isTable && function == t.vm.nextItem && control.isInt()
	position := cursor{table: table}
	values := f.slots[l.state+4 : l.state+4+len(l.variables)]
	for {
		if isPairs || isIpairs {
			var value lua.LValue
			if isPairs {
				control, value = position.next()
			} else {
				control = intRegister(control.bits + 1)
				if value = table.RawGetInt(int(control.bits)); isNil(value) || !isPlain(table) {
					f.at = l.at
					value = t.get(state, control)
				}
			}
			if isNil(value) {
				return proceed
			}
			values[0] = control
			for i := 1; i < len(values); i++ {
				values[i], value = unbox(value), lua.LNil
			}
		} else {
			f.at = l.at
			t.invoke(iterator, push(L, iterator, state, control.box())-1, len(values))
			if popInto(L, len(values), values); isNil(values[0].ref) {
				return proceed
			}
			control = values[0]
		}
		bindInPlace(f, l.variables)
		if next := l.body(f); next != proceed {
			return ended(next)
		}
		f.poll(l.at)
	}
}
