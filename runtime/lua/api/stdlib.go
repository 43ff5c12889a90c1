// Package api is the tracer's Lua API: it defines the host side of each
// builtin, and turns a script's calls into a session's probes and handlers.
package api

import (
	"errors"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

// A Tracer joins a VM to a session.
type Tracer struct {
	// OptionsOnly runs a script only to learn its options: probes are ignored, and
	// it ends at its last option().
	OptionsOnly bool

	vm      *vm.VM
	session *session.Session
	options *option.Set

	arguments []string // as they stand in arg
	samples   int      // calls of sample() so far
	intake    intake
	classes   classes
	keys      interner[lua.LTable]
	stacks    interner[lua.LUserData]
	nilKey    *lua.LUserData
}

// classes are the metatables of the tracer's values.
type classes struct {
	record, copied, stack, histogram   *lua.LTable
	maps, shared, aggregation, emitter *lua.LTable
	counter, objectMap, outputMap      *lua.LTable
}

// functions are Go functions by their names in Lua.
type functions map[string]lua.LGFunction

// Open defines the builtins in v.
func Open(v *vm.VM, s *session.Session, options *option.Set) *Tracer {
	t := &Tracer{vm: v, session: s, options: options}
	t.classes = classes{
		record: t.recordClass(), copied: t.copiedClass(), stack: t.stackClass(), histogram: t.histogramClass(),
		maps: t.mapClass(), shared: t.sharedClass(), aggregation: t.aggregationClass(), emitter: t.emitterClass(),
		counter: t.counterClass(), objectMap: t.objectMapClass(), outputMap: t.outputMapClass(),
	}
	t.nilKey = t.newNilKey()
	s.State.OnOverwrite = t.reportOverwrite
	for _, group := range []functions{t.probeFunctions(), t.hostFunctions(), t.kernelFunctions(), t.stateFunctions(), t.libraryFunctions(), t.consoleFunctions()} {
		define(v, group)
	}
	t.DefinePrinting(nil)
	DeclareProbeBuiltins(v)
	libraryTable(v, "kernel").RawSetString("arch", lua.LString(s.Kernel.Target().Arch.Name))
	return t
}

// DeclareProbeBuiltins gives each builtin that v lacks a value, for probes to
// capture and for host code to get an error from. Open does this itself.
func DeclareProbeBuiltins(v *vm.VM) {
	missing := functions{}
	for _, b := range builtin.All() {
		if table, field := placeOf(v, b.Name); b.Side&builtin.Probe != 0 && table.RawGetString(field) == lua.LNil {
			missing[b.Name] = onlyInProbes(b.Name + "()")
		}
	}
	define(v, missing)
}

func onlyInProbes(what string) lua.LGFunction {
	return func(L *lua.LState) int {
		return fail(L, diag.Errorf(diag.Span{}, "%s works only in a probe function, and this is host code", what).
			WithHint("call it in a function given to probe() or span(); an event or a map() brings its result to the host"))
	}
}

func define(v *vm.VM, group functions) {
	for _, name := range slices.Sorted(maps.Keys(group)) {
		table, field := placeOf(v, name)
		table.RawSetString(field, v.L.NewFunction(group[name]))
	}
}

// placeOf returns where a builtin such as "pid" or "kernel.enum" belongs.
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
		v.L.SetGlobal(name, table)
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
	arg.RawSet(vm.Int(0), lua.LString(name))
	t.vm.L.SetGlobal("arg", arg)
	return values
}

// call runs host code as a session's handler.
func (t *Tracer) call(function *lua.LFunction, args ...lua.LValue) error {
	t.session.State.StartHandler()
	_, err := t.vm.Call(function, args...)
	if err == nil {
		return nil
	}
	if exit, ok := errors.AsType[*vm.ExitError](err); ok {
		t.session.Exit(&exit.Status)
		return session.ErrExit
	}
	return err
}

// newClass returns a metatable, which scripts can neither see nor change.
func (t *Tracer) newClass(name string, metamethods functions) *lua.LTable {
	class := t.newMethods(metamethods)
	class.RawSetString("__name", lua.LString(name))
	class.RawSetString("__metatable", lua.LString(name))
	return class
}

func (t *Tracer) newMethods(methods functions) *lua.LTable {
	table := vm.NewTable(0, len(methods))
	for name, method := range methods {
		table.RawSetString(name, t.vm.L.NewFunction(method))
	}
	return table
}
