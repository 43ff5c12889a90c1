package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm/internal/lower"
)

// A numberRange is the state of a numeric for loop. If its start and step are integers it counts
// with n, step and left, which cannot overflow. Otherwise it is fractional, and uses x, stride and
// limit.
type numberRange struct {
	lower.Hidden
	done, fractional bool

	n, step int64
	left    uint64 // how many iterations follow the next one

	x, stride, limit float64
}

func checkBound(L *lua.LState, n int, what string) float64 {
	f, ok := ToFloat(toNumber(L.Get(n)))
	if !ok {
		raiseAtOperator("bad 'for' " + what + " (number expected, got " + TypeName(L.Get(n)) + ")")
	}
	return f
}

func newRange(L *lua.LState) int {
	if L.GetTop() == 2 {
		L.Push(Int(1))
	}
	r := &numberRange{limit: checkBound(L, 2, "limit"), stride: checkBound(L, 3, "step"), x: checkBound(L, 1, "initial value")}
	if r.stride == 0 {
		panic(&failure{message: "'for' step is zero", fault: true})
	}
	start, wholeStart := ToInt(L.Get(1))
	step, wholeStep := ToInt(L.Get(3))
	if r.fractional = !wholeStart || !wholeStep; r.fractional {
		return push(L, r)
	}
	last, whole := ToInt(toNumber(L.Get(2)))
	if !whole {
		last, r.done = lastInteger(r.limit, step > 0)
	}
	r.n, r.step = start, step
	if step > 0 {
		r.done, r.left = r.done || start > last, uint64(last-start)/uint64(step)
	} else {
		r.done, r.left = r.done || start < last, uint64(start-last)/uint64(-step)
	}
	return push(L, r)
}

// lastInteger returns the last integer that a loop can reach before a float limit. none says that
// every integer is past the limit.
func lastInteger(limit float64, upward bool) (last int64, none bool) {
	switch {
	case math.IsNaN(limit):
		return 0, true
	case limit >= math.MaxInt64:
		return math.MaxInt64, !upward
	case limit < math.MinInt64:
		return math.MinInt64, upward
	case upward:
		return int64(math.Floor(limit)), false
	}
	return int64(math.Ceil(limit)), false
}

func (r *numberRange) next() lua.LValue {
	if r.fractional {
		x := r.x
		if r.x += r.stride; r.stride > 0 && x <= r.limit || r.stride < 0 && x >= r.limit {
			return Float(x)
		}
		return lua.LNil
	}
	if r.done {
		return lua.LNil
	}
	n := r.n
	r.n, r.left, r.done = n+r.step, r.left-1, r.left == 0
	return Int(n)
}
