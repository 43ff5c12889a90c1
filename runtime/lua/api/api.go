// Package api is the tracer's Lua API. It defines the host side of each builtin, and turns a
// script's calls into probes and handlers.
//
// Values cross between Lua and the rest of gtr in two directions. To freeze a Lua value is to
// copy it into a capture.Value, for the compiler or a map. To thaw a capture.Value is to make a
// Lua value of it. What depends on the source of events is behind the interface Backend.
//
// The package may import every other in runtime, except the REPL and host. Only it and vm
// may import gopher-lua.
package api

import (
	"errors"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/compiler/cdef"
	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/cli/output"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

// A Config is what a Tracer works with.
type Config struct {
	VM      *vm.VM
	Session *session.Session
	Backend Backend
	Options *option.Set
	Kernel  *kernel.Kernel
	Store   *state.Store
	Log     *output.Log
	Output
	// OptionsOnly runs a script only to find out which options it declares, for help and completion. Its probes are
	// ignored, and it is stopped after its last call of option().
	OptionsOnly bool
}

// A Tracer connects a Lua VM to a session.
type Tracer struct {
	vm          *vm.VM
	session     *session.Session
	backend     Backend
	options     *option.Set
	optionsOnly bool
	kernel      *kernel.Kernel
	store       *state.Store
	codec       *value.Codec
	log         *output.Log
	output      Output

	// arguments is what the global arg was last set to.
	arguments []string
	// shownCalls says that syscall.format or syscall.decode has been called.
	shownCalls bool
	// samples counts the calls of sample() so far, and recorders the flight recorders.
	samples, recorders int
	// declared has the types that cdef has declared so far, or is nil.
	declared *cdef.Scope
	classes  classes
	// These map equal records, stacks and containers to the same Lua value. Lua compares tables and userdata
	// by identity, so without this they could not be used as keys of a table.
	keys       interner[lua.LTable]
	stacks     interner[lua.LUserData]
	containers interner[lua.LUserData]
	nilKey     *lua.LUserData
}

// classes are the metatables of the tracer's values.
type classes struct {
	record, stack, histogram, container *lua.LTable
	maps, shared, aggregation, emitter  *lua.LTable
	handle, objectMap, outputMap        *lua.LTable
}

// functions are Go functions by their names in Lua.
type functions map[string]lua.LGFunction

// Open defines the builtins in the VM.
func Open(c Config) *Tracer {
	t := &Tracer{
		vm: c.VM, session: c.Session, backend: c.Backend, options: c.Options, optionsOnly: c.OptionsOnly,
		kernel: c.Kernel, store: c.Store, codec: c.Text.Codec, log: c.Log, output: c.Output,
	}
	t.classes = classes{
		record: t.recordClass(), stack: t.stackClass(), histogram: t.histogramClass(), container: t.containerClass(),
		maps: t.mapClass(), shared: t.sharedClass(), aggregation: t.aggregationClass(), emitter: t.emitterClass(),
		handle: t.handleClass(), objectMap: t.objectMapClass(), outputMap: t.outputMapClass(),
	}
	t.nilKey = t.newNilKey()
	for _, group := range []functions{t.probeFunctions(), t.hostFunctions(), t.kernelFunctions(), t.stateFunctions(), t.printFunctions(), t.syscallFunctions(), t.containerFunctions()} {
		define(t.vm, group)
	}
	t.vm.Preload("gtr.columns", t.openColumns)
	t.backend.open(t)
	declareProbeBuiltins(t.vm)
	libraryTable(t.vm, "kernel").RawSetString("arch", lua.LString(t.kernel.Target().Arch.Name))
	return t
}

// declareProbeBuiltins defines the builtins that exist only in probes. A probe captures such a
// function by its name, and host code that calls it gets an error.
func declareProbeBuiltins(v *vm.VM) {
	missing := functions{}
	for _, b := range builtin.All() {
		if table, field := placeOf(v, b.Name); b.Side&builtin.Probe != 0 && vm.Field(table, field) == lua.LNil {
			missing[b.Name] = onlyInProbes(b.Name + "()")
		}
	}
	define(v, missing)
}

func onlyInProbes(what string) lua.LGFunction {
	return func(L *lua.LState) int {
		return fail(L, callError("%s works only in a probe function, and this is host code", what).
			WithHint("call it in a function given to probe() or span(); an event or a map() brings its result to the host"))
	}
}

func define(v *vm.VM, group functions) {
	for _, name := range slices.Sorted(maps.Keys(group)) {
		table, field := placeOf(v, name)
		vm.RawSet(table, lua.LString(field), v.L.NewFunction(group[name]))
	}
}

// placeOf returns the table and the field that hold a builtin such as "pid" or "kernel.enum".
func placeOf(v *vm.VM, name string) (table *lua.LTable, field string) {
	if library, field, dotted := strings.Cut(name, "."); dotted {
		return libraryTable(v, library), field
	}
	return v.L.G.Global, name
}

func libraryTable(v *vm.VM, name string) *lua.LTable {
	table, exists := v.Global(name).(*lua.LTable)
	if !exists {
		table = vm.NewTable(0, 0)
		v.L.G.Global.RawSetString(name, table)
	}
	return table
}

// Run runs a script's top level. Its name becomes arg[0].
func (t *Tracer) Run(name string, file *diag.File) error {
	chunk, err := t.vm.Load(file)
	if err != nil {
		return err
	}
	return t.call(chunk, t.defineArg(name)...)
}

// defineArg sets the global arg, and returns the arguments that the script gets as its "...".
func (t *Tracer) defineArg(name string) []lua.LValue {
	t.arguments = t.options.Arguments()
	values := make([]lua.LValue, len(t.arguments))
	for i, word := range t.arguments {
		values[i] = lua.LString(word)
	}
	arg := vm.List(values...)
	vm.RawSet(arg, vm.Int(0), lua.LString(name))
	t.vm.L.G.Global.RawSetString("arg", arg)
	return values
}

// call runs host code as one of the session's handlers.
func (t *Tracer) call(function *lua.LFunction, args ...lua.LValue) error {
	_, err := t.callForResults(function, args...)
	return err
}

func (t *Tracer) callForResults(function *lua.LFunction, args ...lua.LValue) ([]lua.LValue, error) {
	t.store.StartHandler()
	results, err := t.vm.Call(function, args...)
	if err == nil {
		return results, nil
	}
	// os.exit() ends the run as exit() does.
	if exit, ok := errors.AsType[*vm.ExitError](err); ok {
		t.session.Exit(&exit.Status)
		return nil, session.ErrExit
	}
	return nil, err
}

// newClass returns a metatable, which scripts can neither see nor change.
func (t *Tracer) newClass(name string, metamethods functions) *lua.LTable {
	class := t.newMethods(metamethods)
	class.RawSetString("__name", lua.LString(name))
	class.RawSetString("__metatable", lua.LString(name))
	return class
}

// classWithMethods returns the metatable for userdata that hold a T, and have only methods and a text.
func classWithMethods[T any](t *Tracer, name string, text func(T) string, methods functions) *lua.LTable {
	toString := func(L *lua.LState) int { return push(L, lua.LString(text(checkSelf[T](L, name)))) }
	class := t.newClass(name, functions{"__tostring": toString})
	class.RawSetString("__index", t.newMethods(methods))
	return class
}

func (t *Tracer) newMethods(methods functions) *lua.LTable {
	table := vm.NewTable(0, len(methods))
	for name, method := range methods {
		table.RawSetString(name, t.vm.L.NewFunction(method))
	}
	return table
}
