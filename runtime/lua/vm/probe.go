package vm

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm/internal/lower"
)

// A Fault is an error that ends one firing of a probe. It comes from a division by zero, a read
// through nil, a loop step of zero, error(), assert(), or RaiseFault.
type Fault struct {
	At      diag.Span
	Message string
}

func (f *Fault) Error() string { return f.At.String() + ": fault: " + f.Message }

// RaiseFault raises an error that CallProbe returns as a Fault. Elsewhere it is an ordinary error.
func RaiseFault(_ *lua.LState, message string) {
	panic(&failure{message: message, level: 1, fault: true})
}

// Freeze returns a copy of a function that keeps seeing the current values of its outer variables
// and globals. Tables and functions among them are copied deeply; userdata are shared.
func Freeze(function *lua.LFunction) *lua.LFunction {
	return freezer{}.function(function)
}

// A freezer maps each table and function that has been visited to its copy.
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

// CallProbe is like Call, but applies the rules of probe functions: integers wrap at 64 bits, a
// fault ends the call with a *Fault, and try(expr) gives nil in place of a fault. A real probe
// also sees frozen copies of what it captures; for that, pass a function from Freeze.
func (v *VM) CallProbe(function lua.LValue, args ...lua.LValue) ([]lua.LValue, error) {
	outer := v.inProbe
	v.inProbe = true
	results, failed := v.call(function, args)
	v.inProbe = outer
	if failed == nil {
		return results, nil
	}
	err := v.report(failed)
	if problem, ok := errors.AsType[*diag.Error](err); ok && failed.fault {
		return nil, &Fault{problem.At, problem.Message}
	}
	return nil, err
}

// try implements try(expr). Its arguments are the value of the name "try", a thunk that evaluates
// expr, and the thunk's own arguments. Outside CallProbe, or if the script has defined its own try
// in Lua, it makes an ordinary call.
func (v *VM) try(L *lua.LState) int {
	function, _ := L.Get(1).(*lua.LFunction)
	if !v.inProbe || function != nil && !function.IsG {
		L.Call(L.GetTop()-2, lua.MultRet)
		if function == nil && L.GetMetaField(L.Get(1), "__call") == lua.LNil {
			panic(operandFailure("call", L.Get(1), calledOperand))
		}
		invoke(L, L.GetTop()-1, lua.MultRet)
		return L.GetTop()
	}
	if failed := v.protect(L, L.GetTop()-2, errorPolicy{wantsTraceback: true}); failed != nil && !failed.fault {
		panic(failed)
	}
	L.SetTop(2)
	return 1
}
