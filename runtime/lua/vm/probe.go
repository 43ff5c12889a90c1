package vm

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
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
	panic((&failure{message: message, level: 1, fault: true}).thrown())
}

// Freeze returns a copy of a function that keeps seeing the current values of its outer variables
// and globals. Tables and functions among them are copied deeply; userdata are shared. As in a real
// probe, a float that equals an integer is that integer in the copy.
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
		if meta := Metatable(value); meta != nil {
			frozen.Metatable = copies.value(meta)
		}
		for key, item := range Each(value) {
			RawSet(frozen, copies.value(key), copies.value(item))
		}
		return frozen
	}
	return value
}

func (copies freezer) function(function *lua.LFunction) *lua.LFunction {
	if known, ok := copies[function]; ok {
		return known.(*lua.LFunction)
	}
	seen, isLua := ClosureOf(function)
	if !isLua {
		return function
	}
	proto := closureOf(function).proto
	frozen := newClosure(proto.probeVariant(), make([]*cell, len(proto.upvalues)))
	copies[function] = &frozen.function
	env := NewTable(0, len(seen.Globals))
	for name, value := range seen.Globals {
		env.RawSetString(name, copies.value(value))
	}
	for i, variable := range proto.upvalues {
		frozen.cells[i] = &cell{value: register{ref: env}}
		if variable != proto.chunk.env {
			frozen.cells[i].value = unbox(copies.value(seen.Captures[variable]))
		}
	}
	return &frozen.function
}

// CallProbe is like Call, but applies the rules of probe functions: a fault ends the call with a
// *Fault, and try(expr) gives nil in place of a fault. A real probe also sees frozen copies of what it
// captures, and has no whole floats; for that, pass a function from Freeze.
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
