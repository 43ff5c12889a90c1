package vm

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm/internal/lower"
)

// A Fault is what ends one firing of a probe: a division by zero, a read
// through nil, a step of zero, error(), assert(), or what a Go function raised with RaiseFault.
type Fault struct {
	At      diag.Span
	Message string
}

func (f *Fault) Error() string { return f.At.String() + ": fault: " + f.Message }

// RaiseFault raises an error that counts as a Fault in probe mode.
func RaiseFault(_ *lua.LState, message string) {
	panic(&failure{message: message, level: 1, fault: true})
}

// Freeze returns a copy of a function that sees its outer variables, and the
// tables and functions in them, as they stand now. Userdata are not copied.
func Freeze(function *lua.LFunction) *lua.LFunction {
	return freezer{}.function(function)
}

// A freezer has the copy of each table and function that it has met.
type freezer map[lua.LValue]lua.LValue

func (copies freezer) value(value lua.LValue) lua.LValue {
	switch value := value.(type) {
	case *lua.LFunction:
		return copies.function(value)
	case *lua.LTable:
		if known, ok := copies[value]; ok {
			return known
		}
		frozen := NewTable(0, 0)
		copies[value] = frozen
		frozen.Metatable = copies.value(value.Metatable)
		for key, item := range Each(value) {
			frozen.RawSet(copies.value(key), copies.value(item))
		}
		return frozen
	}
	return value
}

func (copies freezer) function(function *lua.LFunction) *lua.LFunction {
	if known, ok := copies[function]; ok {
		return known.(*lua.LFunction)
	}
	closure, isLua := ClosureOf(function)
	if !isLua {
		return function
	}
	frozen := &lua.LFunction{Proto: function.Proto, Env: NewTable(0, len(closure.Globals))}
	copies[function] = frozen
	for range function.Upvalues {
		frozen.Upvalues = append(frozen.Upvalues, &lua.Upvalue{})
	}
	for variable, value := range closure.Captures {
		if value = copies.value(value); lower.InCell(variable) {
			value = List(value)
		}
		upvalue(frozen, lower.NameOf(variable)).SetValue(value)
	}
	for name, value := range closure.Globals {
		frozen.Env.RawSetString(name, copies.value(value))
	}
	if env := upvalue(frozen, lower.EnvName); env != nil {
		env.SetValue(List(frozen.Env))
	}
	return frozen
}

// CallProbe is Call by the rules of probe functions: integers wrap at 64 bits, a
// fault ends the call with a *Fault, and try(expr) gives nil in place of a fault.
// For the captures of a probe, pass what Freeze returned.
func (v *VM) CallProbe(function lua.LValue, args ...lua.LValue) ([]lua.LValue, error) {
	outer := v.probing
	v.probing = true
	results, failed := v.call(function, args)
	v.probing = outer
	if failed == nil {
		return results, nil
	}
	err := v.report(failed)
	if problem, ok := errors.AsType[*diag.Error](err); ok && failed.fault {
		return nil, &Fault{problem.At, problem.Message}
	}
	return nil, err
}

// try takes the function called try, and a thunk with its arguments.
// Outside probe mode, and for a script's own try, the call is an ordinary one.
func (v *VM) try(L *lua.LState) int {
	function, _ := L.Get(1).(*lua.LFunction)
	if !v.probing || function != nil && !function.IsG {
		L.Call(L.GetTop()-2, lua.MultRet)
		if function == nil && L.GetMetaField(L.Get(1), "__call") == lua.LNil {
			panic(operandFailure("call", L.Get(1), calledOperand))
		}
		invoke(L, L.GetTop()-1, lua.MultRet)
		return L.GetTop()
	}
	if failed := v.protect(L, L.GetTop()-2, guard{reports: true}); failed != nil && !failed.fault {
		panic(failed)
	}
	L.SetTop(2)
	return 1
}
