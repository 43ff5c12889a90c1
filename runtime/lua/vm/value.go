package vm

import (
	"fmt"
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
)

// maxExact is the bound up to which a float64 can hold every integer.
const maxExact = 1 << 53

// A wideInt is an integer beyond ±maxExact. Every other number is a lua.LNumber.
//
// Each number must have exactly one representation, or gopher-lua's equality and table lookups
// would be wrong. So a float that large which is whole and fits in 64 bits is a wideInt too.
type wideInt int64

func (w wideInt) String() string     { return strconv.FormatInt(int64(w), 10) }
func (wideInt) Type() lua.LValueType { return lua.LTUserData }

// A Pointer is a traced address that host code got from a probe.
type Pointer uint64

// String returns the address in hexadecimal.
func (p Pointer) String() string { return "0x" + strconv.FormatUint(uint64(p), 16) }

// Type makes a Pointer a Lua value.
func (Pointer) Type() lua.LValueType { return lua.LTUserData }

// Int returns n as a Lua value.
func Int(n int64) lua.LValue {
	if n < -maxExact || n > maxExact {
		return wideInt(n)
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

// ToInt returns a number's value if it is an integer. It does not convert strings.
func ToInt(value lua.LValue) (int64, bool) {
	switch value := value.(type) {
	case lua.LNumber:
		return number.FloatToInt(float64(value))
	case wideInt:
		return int64(value), true
	}
	return 0, false
}

// ToFloat returns any number as a float. It does not convert strings.
func ToFloat(value lua.LValue) (float64, bool) {
	switch value := value.(type) {
	case lua.LNumber:
		return float64(value), true
	case wideInt:
		return float64(value), true
	}
	return 0, false
}

func isNumber(value lua.LValue) bool {
	_, ok := ToFloat(value)
	return ok
}

// toNumber returns a number as it is, a string converted to a number, or else Lua's nil.
func toNumber(value lua.LValue) lua.LValue {
	switch value := value.(type) {
	case lua.LNumber, wideInt:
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

// toText returns a string as it is, or a number converted to a string.
func toText(value lua.LValue) (string, bool) {
	switch value := value.(type) {
	case lua.LString:
		return string(value), true
	case lua.LNumber:
		return number.FloatString(float64(value)), true
	case wideInt:
		return value.String(), true
	}
	return "", false
}

// basicType is what type() gives.
func basicType(value lua.LValue) string {
	if _, ok := value.(wideInt); ok {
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

// address returns the address of a table, function, userdata or coroutine, or "" for any other
// value.
func address(value lua.LValue) string {
	switch value.(type) {
	case *lua.LTable, *lua.LFunction, *lua.LUserData, *coroutine:
		return fmt.Sprintf("%p", value)
	}
	return ""
}
