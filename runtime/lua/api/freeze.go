package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
)

// Capture returns a probe that has no sites yet. It holds a copy of every value that its functions can see, as it
// is now. function and enter are each a Lua function or nil.
func Capture(v *vm.VM, function, enter *lua.LFunction) *capture.Probe {
	return (&freezer{vm: v}).probe(&declaration{function: function, enter: enter})
}

func (f *freezer) probe(d *declaration) *capture.Probe {
	probe := &capture.Probe{Strings: f.table(f.vm.StringMethods()), GlobalNames: f.vm.GlobalNames}
	machine := f.vm
	probe.Module = func(name string) capture.Value { return (&freezer{vm: machine}).value(machine.LoadedModule(name)) }
	frozen := func(function *lua.LFunction) (copied *capture.Function) {
		if function != nil {
			copied, _ = f.value(function).(*capture.Function)
		}
		return copied
	}
	if probe.Func, probe.Enter = frozen(d.function), frozen(d.enter); d.between != nil {
		probe.Between = &capture.Between{Key: frozen(d.between.key), InProcess: d.between.inProcess}
	}
	return probe
}

// A capturable is the Go side of a userdata that probes can use.
type capturable interface{ captured() capture.Value }

// A freezer copies values. A table or function that is reached twice is copied once.
type freezer struct {
	vm   *vm.VM
	done map[lua.LValue]capture.Value
	// captures is nil unless the values are for a probe that will be attached.
	captures *captureSet
	// sawOverride says that the builtin override is among the values so far.
	sawOverride bool
}

func (t *Tracer) freeze(value lua.LValue) capture.Value {
	f := freezer{vm: t.vm}
	return f.value(value)
}

func (f *freezer) value(value lua.LValue) capture.Value {
	switch value := value.(type) {
	case *lua.LNilType:
		return nil
	case lua.LBool:
		return capture.Bool(value)
	case lua.LString:
		return capture.String(value)
	case vm.Pointer:
		return capture.Pointer(value)
	case *lua.LTable:
		return f.table(value)
	case *lua.LFunction:
		return f.function(value)
	}
	if n, ok := vm.ToInt(value); ok {
		return capture.Int(n)
	}
	if n, ok := vm.ToFloat(value); ok {
		return capture.Float(n)
	}
	if ours, ok := objectOf[capturable](value); ok {
		return ours.captured()
	}
	return capture.Opaque{Description: "a " + vm.TypeName(value)}
}

func (f *freezer) remember(value lua.LValue, frozen capture.Value) {
	if f.done == nil {
		f.done = map[lua.LValue]capture.Value{}
	}
	f.done[value] = frozen
}

func (f *freezer) table(table *lua.LTable) *capture.Table {
	if frozen, done := f.done[table].(*capture.Table); done {
		return frozen
	}
	if frozen := f.unchanged(table); frozen != nil {
		f.remember(table, frozen)
		return frozen
	}
	frozen := &capture.Table{Length: vm.Length(table)}
	f.remember(table, frozen)
	if f.captures != nil {
		f.captures.copies[table] = frozen
	}
	for key, value := range vm.Each(table) {
		if !f.captures.addEntry() {
			break
		}
		frozen.Add(f.value(key), f.value(value))
	}
	if meta := vm.Metatable(table); meta != nil && !isRecordClass(meta) {
		frozen.Meta = f.table(meta)
	}
	return frozen
}

func (f *freezer) function(function *lua.LFunction) capture.Value {
	if frozen, done := f.done[function]; done {
		return frozen
	}
	closure, isLua := vm.ClosureOf(function)
	if !isLua {
		var frozen capture.Value = capture.Opaque{Description: "a function of the host"}
		if name, known := f.vm.BuiltinName(function); known {
			frozen, f.sawOverride = capture.Builtin(name), f.sawOverride || name == "override"
		}
		f.remember(function, frozen)
		return frozen
	}
	frozen := &capture.Function{Def: closure.Def, Captures: map[*syntax.Variable]capture.Value{}, Globals: map[string]capture.Value{}}
	f.remember(function, frozen)
	for variable, value := range closure.Captures {
		frozen.Captures[variable] = f.value(value)
	}
	for name, value := range closure.Globals {
		if value != lua.LNil {
			frozen.Globals[name] = f.value(value)
		}
	}
	return frozen
}
