package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
)

// A register holds a Lua value in a variable, or in the middle of an expression. Go puts a number
// on the heap to make a lua.LValue of it, so a register keeps a number's value in bits, and ref
// then need only have the right type. If ref has the right value too, box reuses it.
type register struct {
	ref  lua.LValue
	bits int64
}

func intRegister(n int64) register     { return register{Integer(0), n} }
func floatRegister(f float64) register { return register{lua.LNumber(0), int64(math.Float64bits(f))} }
func boolRegister(b bool) register     { return register{ref: lua.LBool(b)} }
func nilRegister() register            { return register{ref: lua.LNil} }

func unbox(value lua.LValue) register {
	if n, ok := value.(Integer); ok {
		return register{value, int64(n)}
	}
	f, _ := value.(lua.LNumber)
	return register{value, int64(math.Float64bits(float64(f)))}
}

func (r register) box() lua.LValue {
	if n, ok := r.ref.(Integer); ok && int64(n) != r.bits {
		return Integer(r.bits)
	}
	if f, ok := r.ref.(lua.LNumber); ok && math.Float64bits(float64(f)) != uint64(r.bits) {
		return lua.LNumber(r.float())
	}
	return r.ref
}

func (r register) isInt() bool {
	_, is := r.ref.(Integer)
	return is
}

func (r register) isFloat() bool {
	_, is := r.ref.(lua.LNumber)
	return is
}

func (r register) isTrue() bool {
	if b, ok := r.ref.(lua.LBool); ok {
		return bool(b)
	}
	return !isNil(r.ref)
}

// float returns the value of a register that holds a float.
func (r register) float() float64 { return math.Float64frombits(uint64(r.bits)) }

func (r register) toFloat() (float64, bool) {
	if r.isInt() {
		return float64(r.bits), true
	}
	return r.float(), r.isFloat()
}

func (r register) toInt() (int64, bool) {
	if r.isFloat() {
		return number.FloatToInt(r.float())
	}
	if r.isInt() {
		return r.bits, true
	}
	return 0, false
}

// intIfWhole turns a float that equals an integer into that integer. It leaves other values alone.
func (r register) intIfWhole() register {
	if n, ok := r.toInt(); ok {
		return intRegister(n)
	}
	return r
}
