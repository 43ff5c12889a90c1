package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

func (v *VM) openMath() {
	generator := newGenerator()
	table := v.module("math", library{
		"abs": ofNumber(absolute), "floor": ofNumber(floor), "ceil": ofNumber(ceil),
		"fmod": mathFmod, "modf": mathModf, "log": mathLog,
		"min": extreme(false), "max": extreme(true),
		"sqrt": ofFloat(math.Sqrt), "exp": ofFloat(math.Exp),
		"sin": ofFloat(math.Sin), "cos": ofFloat(math.Cos), "tan": ofFloat(math.Tan),
		"asin": ofFloat(math.Asin), "acos": ofFloat(math.Acos),
		"deg": ofFloat(func(x float64) float64 { return x * (180 / math.Pi) }),
		"rad": ofFloat(func(x float64) float64 { return x * (math.Pi / 180) }),
		"atan": func(L *lua.LState) int {
			if L.Get(2) == lua.LNil {
				return push(L, Float(math.Atan(CheckFloat(L, 1))))
			}
			return push(L, Float(math.Atan2(CheckFloat(L, 1), CheckFloat(L, 2))))
		},
		"ult": func(L *lua.LState) int { return pushBool(L, uint64(CheckInt(L, 1)) < uint64(CheckInt(L, 2))) },
		"tointeger": func(L *lua.LState) int {
			if n, ok := ToInt(toNumber(checkAny(L, 1))); ok {
				return pushInt(L, n)
			}
			return push(L, lua.LNil)
		},
		"type": func(L *lua.LState) int {
			switch checkAny(L, 1).(type) {
			case Integer:
				return pushString(L, "integer")
			case lua.LNumber:
				return pushString(L, "float")
			}
			return push(L, lua.LNil)
		},
		"random": generator.random, "randomseed": generator.randomSeed,

		// These are deprecated, but distributions build Lua 5.4 with them for compatibility with
		// 5.3.
		"cosh": ofFloat(math.Cosh), "sinh": ofFloat(math.Sinh), "tanh": ofFloat(math.Tanh), "log10": ofFloat(log10),
		"pow": func(L *lua.LState) int {
			return push(L, Float(syntax.Pow.OnFloats(CheckFloat(L, 1), CheckFloat(L, 2))))
		},
		"ldexp": func(L *lua.LState) int {
			return push(L, Float(math.Ldexp(CheckFloat(L, 1), int(int32(CheckInt(L, 2))))))
		},
		"frexp": func(L *lua.LState) int {
			fraction, exponent := math.Frexp(CheckFloat(L, 1))
			return push(L, Float(fraction), Int(int64(exponent)))
		},
	})
	table.RawSetString("pi", Float(math.Pi))
	table.RawSetString("huge", Float(math.Inf(1)))
	table.RawSetString("maxinteger", Int(math.MaxInt64))
	table.RawSetString("mininteger", Int(math.MinInt64))
}

func ofFloat(f func(float64) float64) lua.LGFunction {
	return func(L *lua.LState) int { return push(L, Float(f(CheckFloat(L, 1)))) }
}

// checkNumber returns argument n as an integer if it is one, and otherwise as a float.
func checkNumber(L *lua.LState, n int) register {
	if value := unbox(L.Get(n)); value.isInt() {
		return value
	}
	return floatRegister(CheckFloat(L, n))
}

func ofNumber(f func(register) register) lua.LGFunction {
	return func(L *lua.LState) int { return push(L, f(checkNumber(L, 1)).box()) }
}

func floor(x register) register { return rounded(x, math.Floor) }
func ceil(x register) register  { return rounded(x, math.Ceil) }

func rounded(x register, round func(float64) float64) register {
	if x.isInt() {
		return x
	}
	return floatRegister(round(x.float())).intIfWhole()
}

func absolute(x register) register {
	if x.isInt() {
		return intRegister(max(x.bits, -x.bits))
	}
	return floatRegister(math.Abs(x.float()))
}

// extreme takes any values that < can compare, as Lua's does.
func extreme(largest bool) lua.LGFunction {
	return func(L *lua.LState) int {
		best := unbox(checkAny(L, 1))
		for i := 2; i <= L.GetTop(); i++ {
			best = threadOf(L).extremeOf(largest, best, unbox(L.Get(i)))
		}
		return push(L, best.box())
	}
}

func (t *thread) extremeOf(largest bool, a, b register) register {
	if largest && t.order(a, b, false) || !largest && t.order(b, a, false) {
		return b
	}
	return a
}

func mathFmod(L *lua.LState) int {
	a, b := checkNumber(L, 1), checkNumber(L, 2)
	if !a.isInt() || !b.isInt() {
		return push(L, Float(number.Remainder(CheckFloat(L, 1), CheckFloat(L, 2))))
	}
	checkArg(L, b.bits != 0, 2, "zero")
	return pushInt(L, a.bits%b.bits)
}

func mathModf(L *lua.LState) int {
	x := checkNumber(L, 1)
	whole, fraction := rounded(x, math.Trunc), 0.0
	if x.isFloat() && math.Trunc(x.float()) != x.float() {
		fraction = x.float() - math.Trunc(x.float())
	}
	return push(L, whole.box(), Float(fraction))
}

func mathLog(L *lua.LState) int {
	x := CheckFloat(L, 1)
	if L.Get(2) == lua.LNil {
		return push(L, Float(math.Log(x)))
	}
	switch base := CheckFloat(L, 2); base {
	case 2:
		return push(L, Float(math.Log2(x)))
	case 10:
		return push(L, Float(log10(x)))
	default:
		return push(L, Float(math.Log(x)/math.Log(base)))
	}
}

// log10 is exact at powers of ten, as C's is and Go's is not. Scripts rely on that to count
// digits.
func log10(x float64) float64 {
	log := math.Log10(x)
	if nearest := math.Round(log); number.Pow(10, nearest) == x {
		return nearest
	}
	return log
}
