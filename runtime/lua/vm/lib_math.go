package vm

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

func (v *VM) openMath() {
	source := rand.NewPCG(rand.Uint64(), rand.Uint64())
	generator := rand.New(source)
	table := v.module("math", library{
		"abs": v.mathAbs, "fmod": mathFmod, "modf": mathModf, "log": mathLog,
		"floor": rounding(math.Floor), "ceil": rounding(math.Ceil),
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
			if _, ok := ToInt(checkAny(L, 1)); ok {
				return pushString(L, "integer")
			} else if isNumber(L.Get(1)) {
				return pushString(L, "float")
			}
			return push(L, lua.LNil)
		},
		"random": func(L *lua.LState) int { return push(L, random(L, generator)) },
		"randomseed": func(L *lua.LState) int {
			first, second := rand.Int64(), rand.Int64()
			if L.GetTop() > 0 {
				var whole bool
				if first, whole = ToInt(checkNumber(L, 1)); !whole {
					first = int64(math.Float64bits(CheckFloat(L, 1)))
				}
				second = OptInt(L, 2, 0)
			}
			source.Seed(uint64(first), uint64(second))
			return pushInt(L, first) + pushInt(L, second)
		},

		// These are deprecated, but distributions build Lua 5.4 with them for compatibility with
		// 5.3.
		"cosh": ofFloat(math.Cosh), "sinh": ofFloat(math.Sinh), "tanh": ofFloat(math.Tanh), "log10": ofFloat(log10),
		"pow": func(L *lua.LState) int {
			return push(L, v.arithmetic(L, syntax.Pow, checkNumber(L, 1), checkNumber(L, 2)))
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

func rounding(round func(float64) float64) lua.LGFunction {
	return func(L *lua.LState) int {
		value := checkNumber(L, 1)
		if f, ok := value.(lua.LNumber); ok {
			value = Float(round(float64(f)))
		}
		return push(L, value)
	}
}

func extreme(largest bool) lua.LGFunction {
	return func(L *lua.LState) int {
		best := checkAny(L, 1)
		for i := 2; i <= L.GetTop(); i++ {
			if next := L.Get(i); largest && ordered(L, syntax.Lt, best, next) || !largest && ordered(L, syntax.Lt, next, best) {
				best = next
			}
		}
		return push(L, best)
	}
}

func (v *VM) mathAbs(L *lua.LState) int {
	value := checkNumber(L, 1)
	if f, _ := ToFloat(value); f < 0 {
		value = v.arithmetic(L, syntax.Neg, value, value)
	}
	return push(L, value)
}

func mathFmod(L *lua.LState) int {
	a, wholeA := ToInt(checkNumber(L, 1))
	b, wholeB := ToInt(checkNumber(L, 2))
	if !wholeA || !wholeB {
		return push(L, Float(math.Mod(CheckFloat(L, 1), CheckFloat(L, 2))))
	}
	checkArg(L, b != 0, 2, "zero")
	return pushInt(L, a%b)
}

func mathModf(L *lua.LState) int {
	value := checkNumber(L, 1)
	f, ok := value.(lua.LNumber)
	if !ok || math.IsInf(float64(f), 0) {
		return push(L, value, Int(0))
	}
	whole, fraction := math.Modf(float64(f))
	return push(L, Float(whole), Float(fraction))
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

func random(L *lua.LState, generator *rand.Rand) lua.LValue {
	low, high := int64(1), int64(0)
	switch L.GetTop() {
	case 0:
		return Float(generator.Float64())
	case 1:
		if high = CheckInt(L, 1); high == 0 {
			return Int(int64(generator.Uint64()))
		}
	case 2:
		low, high = CheckInt(L, 1), CheckInt(L, 2)
	default:
		Errorf(L, "wrong number of arguments")
	}
	checkArg(L, low <= high, L.GetTop(), "interval is empty")
	if count := uint64(high-low) + 1; count != 0 {
		return Int(low + int64(generator.Uint64N(count)))
	}
	return Int(int64(generator.Uint64()))
}
