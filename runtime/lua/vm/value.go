package vm

import (
	"fmt"
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
)

// maxExact is the largest integer up to which a float64 holds them all.
const maxExact = 1 << 53

// A wide is an integer beyond ±maxExact. Each number has one form, so that
// gopher-lua's equality and table keys are right: a whole value that fits 64 bits
// is a wide if it is that large, and all else is a lua.LNumber.
type wide int64

func (w wide) String() string     { return strconv.FormatInt(int64(w), 10) }
func (wide) Type() lua.LValueType { return lua.LTUserData }

// A Pointer is a traced address that host code got from a probe.
type Pointer uint64

// String returns the address in hexadecimal.
func (p Pointer) String() string { return "0x" + strconv.FormatUint(uint64(p), 16) }

// Type makes a Pointer a Lua value.
func (Pointer) Type() lua.LValueType { return lua.LTUserData }

// hidden makes a Go value fit where Lua values go, though scripts never see it.
type hidden struct{}

func (hidden) String() string       { return "hidden" }
func (hidden) Type() lua.LValueType { return lua.LTUserData }

// Int returns n as a Lua value.
func Int(n int64) lua.LValue {
	if n < -maxExact || n > maxExact {
		return wide(n)
	}
	return lua.LNumber(n)
}

// Float returns f as a Lua value, which is an integer if f equals one.
func Float(f float64) lua.LValue {
	if f == 0 || math.Abs(f) > maxExact {
		if n, whole := number.FloatToInt(f); whole {
			return Int(n)
		}
	}
	return lua.LNumber(f)
}

// ToInt returns the value of a number that is an integer.
func ToInt(value lua.LValue) (int64, bool) {
	switch value := value.(type) {
	case lua.LNumber:
		return number.FloatToInt(float64(value))
	case wide:
		return int64(value), true
	}
	return 0, false
}

// ToFloat returns the value of any number.
func ToFloat(value lua.LValue) (float64, bool) {
	switch value := value.(type) {
	case lua.LNumber:
		return float64(value), true
	case wide:
		return float64(value), true
	}
	return 0, false
}

func isNumber(value lua.LValue) bool {
	_, ok := ToFloat(value)
	return ok
}

// toNumber returns a number, or the number that a string spells, or else nil.
func toNumber(value lua.LValue) lua.LValue {
	switch value := value.(type) {
	case lua.LNumber, wide:
		return value
	case lua.LString:
		if numeral, ok := number.Parse(string(value)); ok && numeral.IsFloat {
			return Float(numeral.Float)
		} else if ok {
			return Int(numeral.Int)
		}
	}
	return lua.LNil
}

// toText returns a string, or a number as it is written.
func toText(value lua.LValue) (string, bool) {
	switch value := value.(type) {
	case lua.LString:
		return string(value), true
	case lua.LNumber:
		return number.FloatString(float64(value)), true
	case wide:
		return value.String(), true
	}
	return "", false
}

// basicType is what type() gives.
func basicType(value lua.LValue) string {
	if _, ok := value.(wide); ok {
		return "number"
	}
	return value.Type().String()
}

// TypeName names a value's type for a message: by its metatable's __name, or as type() does.
func TypeName(value lua.LValue) string {
	var meta lua.LValue
	switch value := value.(type) {
	case Pointer:
		return "pointer"
	case *lua.LTable:
		meta = value.Metatable
	case *lua.LUserData:
		meta = value.Metatable
	}
	if meta, ok := meta.(*lua.LTable); ok {
		if name, ok := meta.RawGetString("__name").(lua.LString); ok {
			return string(name)
		}
	}
	return basicType(value)
}

// ToString returns what tostring gives.
func ToString(L *lua.LState, value lua.LValue) string {
	if method := L.GetMetaField(value, "__tostring"); method != lua.LNil {
		text, ok := toText(apply(L, method, value))
		if !ok {
			Errorf(L, "'__tostring' must return a string")
		}
		return text
	}
	if text, ok := toText(value); ok {
		return text
	}
	if at := address(value); at != "" {
		return TypeName(value) + ": " + at
	}
	return value.String()
}

// address returns what tells an object from all others, or "" for a plain value.
func address(value lua.LValue) string {
	switch value.(type) {
	case *lua.LTable, *lua.LFunction, *lua.LUserData, *coroutine:
		return fmt.Sprintf("%p", value)
	}
	return ""
}
