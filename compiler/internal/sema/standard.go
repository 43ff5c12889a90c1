package sema

import (
	"math"
	"strconv"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/number"
)

func (call *builtinCall) absolute() value {
	x := call.arg(0)
	if n, isInt := constantOf[capture.Int](x.value); isInt {
		return knownInt(int64(max(n, -n)))
	}
	if f, isNumber := numberOf(x.value); isNumber {
		return knownNumber(math.Abs(f))
	}
	requireSign(x)
	n := call.intArg(0)
	return call.word(OpMax, call.at, n, call.word(OpSub, call.at, intNode(0), n))
}

func (call *builtinCall) extreme(greatest bool) value {
	best, op := call.arg(0), OpMin
	if greatest {
		op = OpMax
	}
	if _, isNumber := numberOf(best.value); !isNumber {
		call.intArg(0)
	}
	for i, next := range call.exact()[1:] {
		low, high := next, best
		if greatest {
			low, high = best, next
		}
		_, isNumber := numberOf(next.value)
		if better, folded := foldOrder(low.value, high.value, false); !folded || !isNumber {
			best.value = call.word(op, call.at, call.integer(best, call.role(i)), call.intArg(i+1))
		} else if better == knownBool(true) {
			best = next
		}
	}
	return best.value
}

func (call *builtinCall) selectArgs() list {
	which, rest := call.arg(0), call.args.terms[1:]
	if which.value == knownString("#") {
		return single(call.skip(call.args, 1).length(), call.at)
	}
	n := call.constantInt(which, call.role(0), -int64(len(rest)), math.MaxInt32)
	switch {
	case n == 0:
		fail(which.at, "values count from 1", "bad argument #1 to 'select' (index out of range)")
	case n < 0:
		return list{terms: call.exact()[1+len(rest)+n:]}
	}
	return call.skip(call.args, n)
}

// byNilOrBoolean gives one of names if t is nil, false or true, in that order. For any other value
// it gives the result of payload.
func (b *builder) byNilOrBoolean(t term, names [3]string, payload func() value) value {
	return b.choose(t.at, func(done *label) value {
		for i, alternative := range []known{{}, knownBool(false), knownBool(true)} {
			b.jumpIf(term{b.equal(t, term{alternative, t.at}, t.at), t.at}, true, done, single(knownString(names[i]), t.at))
		}
		return payload()
	})
}

func (b *builder) typeName(t term) value {
	return b.byNilOrBoolean(t, [3]string{"nil", "boolean", "boolean"}, func() value {
		kind := b.runTimeType(t).Kind
		_, isNumber := numberOf(t.value)
		switch {
		case isNumber || kind == types.Int || kind == types.Float:
			return knownString("number")
		case kind == types.String:
			return knownString("string")
		case b.isTable(t) || t.value == arguments{}:
			return knownString("table")
		case isFunction(t.value):
			return knownString("function")
		}
		return knownString("userdata")
	})
}

func (b *builder) toString(t term) value {
	return b.byNilOrBoolean(t, [3]string{"nil", "false", "true"}, func() value {
		text := b.asText(t)
		if text == nil {
			fail(t.at, "print it, emit it or use it as a key as it is", "in a probe, tostring does not take %s", b.describe(t))
		}
		return text
	})
}

// asText converts a string or a number to a string. It returns nil for any other value.
func (b *builder) asText(t term) value {
	const longestInteger = len("-9223372036854775808")
	if n, isInt := constantOf[capture.Int](t.value); isInt {
		return knownString(strconv.FormatInt(int64(n), 10))
	}
	if f, isFloat := constantOf[capture.Float](t.value); isFloat {
		return knownString(number.FloatString(float64(f)))
	}
	switch b.runTimeType(t).Kind {
	case types.Int:
		return b.apply(OpDecimal, types.Text(longestInteger), t.at, b.node(t))
	case types.String:
		return t.value
	}
	return nil
}

// rounding implements math.floor and math.ceil, which leave an integer as it is.
func rounding(round func(float64) float64) implementation {
	return one(func(call *builtinCall) value {
		if f, isFloat := constantOf[capture.Float](call.arg(0).value); isFloat {
			return knownNumber(round(float64(f)))
		}
		call.intArg(0)
		return call.arg(0).value
	})
}

func (call *builtinCall) unsignedLess() value {
	x, y := call.intArg(0), call.intArg(1)
	if x.Op == OpConst && y.Op == OpConst {
		return knownBool(uint64(x.Const.(capture.Int)) < uint64(y.Const.(capture.Int)))
	}
	return call.test(OpUnsignedLess, call.at, x, y)
}

func (call *builtinCall) faultMessage(i int) string {
	return call.constantString(call.optional(i), "the message of "+call.name)
}

func (call *builtinCall) assert() list {
	call.faultIf(call.arg(0), false, call.faultMessage(1))
	return call.args
}

func (call *builtinCall) raise() {
	call.faultIf(term{knownBool(true), call.at}, true, call.faultMessage(0))
}

func (call *builtinCall) exit() {
	exit := &Node{Op: OpExit, At: call.at}
	if status := call.optional(0); status.value != (known{}) {
		exit.Args = []*Node{call.integer(status, "the exit status")}
	}
	call.add(exit)
	call.jump(call.abort, list{})
	call.stopIfUnreachable()
}
