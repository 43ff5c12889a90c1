package vm

import (
	"fmt"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
)

// An Integer is a Lua integer. gopher-lua's own lua.LNumber is a float.
type Integer int64

func (n Integer) String() string { return strconv.FormatInt(int64(n), 10) }

// Type makes an Integer a Lua value.
func (Integer) Type() lua.LValueType { return lua.LTNumber }

// A Pointer is a traced address that host code got from a probe.
type Pointer uint64

// String returns the address in hexadecimal.
func (p Pointer) String() string { return "0x" + strconv.FormatUint(uint64(p), 16) }

// Type makes a Pointer a Lua value.
func (Pointer) Type() lua.LValueType { return lua.LTUserData }

// Embedding hidden makes a Go type a lua.LValue, so that gopher-lua's objects can hold it.
type hidden struct{}

func (hidden) String() string       { return "hidden" }
func (hidden) Type() lua.LValueType { return lua.LTUserData }

// Int returns n as a Lua integer.
func Int(n int64) lua.LValue { return Integer(n) }

// Float returns f as a Lua float.
func Float(f float64) lua.LValue { return lua.LNumber(f) }

// ToInt returns the value of an integer, or of a float that equals one. It does not convert strings.
func ToInt(value lua.LValue) (int64, bool) { return unbox(value).toInt() }

// IntIfWhole turns a float that equals an integer into that integer. It returns other values as they are.
func IntIfWhole(value lua.LValue) lua.LValue { return unbox(value).intIfWhole().box() }

// ToFloat returns any number as a float. It does not convert strings.
func ToFloat(value lua.LValue) (float64, bool) { return unbox(value).toFloat() }

// isNil is quicker than a comparison with lua.LNil, which calls into Go's runtime.
func isNil(value lua.LValue) bool {
	_, is := value.(*lua.LNilType)
	return is
}

func isNumber(value lua.LValue) bool { return value.Type() == lua.LTNumber }

// toNumber returns a number as it is, a string converted to a number, or else Lua's nil.
func toNumber(value lua.LValue) lua.LValue {
	switch text := value.(type) {
	case Integer, lua.LNumber:
		return value
	case lua.LString:
		if numeral, ok := number.Parse(string(text)); ok && numeral.IsFloat {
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
	case Integer:
		return value.String(), true
	case lua.LNumber:
		return number.FloatString(float64(value)), true
	}
	return "", false
}

// TypeName names a value's type for a message: by its metatable's __name, or as type() does.
func TypeName(value lua.LValue) string {
	switch value.(type) {
	case Pointer:
		return "pointer"
	case *cell:
		return "light userdata"
	}
	if name, ok := fieldOf(Metatable(value), "__name").(lua.LString); ok {
		return string(name)
	}
	return value.Type().String()
}

// ToString returns what tostring gives.
func ToString(L *lua.LState, value lua.LValue) string {
	if method := metaField(L, value, "__tostring"); !isNil(method) {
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
	case *lua.LTable, *lua.LFunction, *lua.LUserData, *coroutine, *cell:
		return fmt.Sprintf("%p", value)
	}
	return ""
}
