package sema

import (
	"math"
	"strconv"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/number"
)

// standardBuiltin is the part of Lua's library that gives one value.
func (c *checker) standardBuiltin(call *builtinCall) value {
	switch call.name {
	case "ipairs", "pairs":
		return c.iteratorOver(call, call.name == "ipairs")
	case "type":
		return c.typeName(call.arg(0))
	case "tostring":
		return c.toString(call.arg(0))
	case "math.abs":
		return c.absolute(call)
	case "math.min", "math.max":
		return c.extreme(call, call.name == "math.max")
	case "math.floor", "math.ceil":
		if f, isFloat := constantOf[capture.Float](call.arg(0).value); isFloat {
			return knownNumber(map[string]func(float64) float64{"math.floor": math.Floor, "math.ceil": math.Ceil}[call.name](float64(f)))
		}
		call.intArg(0)
		return call.arg(0).value
	case "math.ult":
		x, y := call.intArg(0), call.intArg(1)
		if x.Op == OpConst && y.Op == OpConst {
			return knownBool(uint64(x.Const.(capture.Int)) < uint64(y.Const.(capture.Int)))
		}
		return c.test(OpUnsignedLess, call.at, x, y)
	case "string.len":
		return c.stringLength(call.arg(0), call.role(0), call.at)
	case "string.sub":
		return c.substring(call.arg(0), call.arg(1), call.optional(2, knownInt(-1)), call)
	case "string.startswith", "string.endswith":
		return c.hasAffix(call)
	}
	return nil
}

func (c *checker) absolute(call *builtinCall) value {
	x := call.arg(0)
	if n, isInt := constantOf[capture.Int](x.value); isInt {
		return knownInt(int64(max(n, -n)))
	}
	if f, isNumber := numberOf(x.value); isNumber {
		return knownNumber(math.Abs(f))
	}
	c.needSign(x)
	n := call.intArg(0)
	return c.word(OpMax, call.at, n, c.word(OpSub, call.at, intNode(0), n))
}

func (c *checker) extreme(call *builtinCall, greatest bool) value {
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
			best.value = c.word(op, call.at, c.integer(best, call.role(i)), call.intArg(i+1))
		} else if better == knownBool(true) {
			best = next
		}
	}
	return best.value
}

func (c *checker) selectArgs(call *builtinCall) list {
	which, rest := call.arg(0), call.args.terms[1:]
	if which.value == knownString("#") {
		return single(c.skip(call.args, 1).length(), call.at)
	}
	n := c.constantInt(which, call.role(0), -int64(len(rest)), math.MaxInt32)
	switch {
	case n == 0:
		c.fail(which.at, "values count from 1", "bad argument #1 to 'select' (index out of range)")
	case n < 0:
		return list{terms: call.exact()[1+len(rest)+n:]}
	}
	return c.skip(call.args, n)
}

// byAlternative gives the names for nil, false and true where t is one of those,
// and else what payload gives.
func (c *checker) byAlternative(t term, names [3]string, payload func() value) value {
	return c.choose(t.at, func(done *label) value {
		for i, alternative := range []known{{}, knownBool(false), knownBool(true)} {
			c.jumpIf(term{c.equal(t, term{alternative, t.at}, t.at), t.at}, true, done, single(knownString(names[i]), t.at))
		}
		return payload()
	})
}

func (c *checker) typeName(t term) value {
	return c.byAlternative(t, [3]string{"nil", "boolean", "boolean"}, func() value {
		kind := c.runTimeType(t).Kind
		_, isNumber := numberOf(t.value)
		switch {
		case isNumber || kind == types.Int:
			return knownString("number")
		case kind == types.String:
			return knownString("string")
		case c.isTable(t) || t.value == arguments{}:
			return knownString("table")
		case isFunction(t.value):
			return knownString("function")
		}
		return knownString("userdata")
	})
}

func (c *checker) toString(t term) value {
	return c.byAlternative(t, [3]string{"nil", "false", "true"}, func() value {
		text := c.asText(t)
		if text == nil {
			c.fail(t.at, "print it, emit it or use it as a key as it is", "in a probe, tostring does not take %s", c.describe(t))
		}
		return text
	})
}

// asText returns a string or a number as a string, and nil for all else.
func (c *checker) asText(t term) value {
	const longestInteger = len("-9223372036854775808")
	if n, isInt := constantOf[capture.Int](t.value); isInt {
		return knownString(strconv.FormatInt(int64(n), 10))
	}
	if f, isFloat := constantOf[capture.Float](t.value); isFloat {
		return knownString(number.FloatString(float64(f)))
	}
	switch c.runTimeType(t).Kind {
	case types.Int:
		return c.apply(OpDecimal, types.Text(longestInteger), t.at, c.node(t))
	case types.String:
		return t.value
	}
	return nil
}
