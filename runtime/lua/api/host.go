package api

import (
	"math"
	"regexp"
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

func (t *Tracer) hostFunctions() functions {
	handlers := &t.session.Handlers
	return functions{
		"on_start": t.registering(handlers.OnStart),
		"on_exit":  t.registering(handlers.OnExit),
		"every":    t.scheduling(handlers.Every, time.Microsecond),
		"after":    t.scheduling(handlers.After, 0),
		"option":   t.declareOption,
		"exit":     t.exit,
		"losses":   t.losses,
		"now":      func(L *lua.LState) int { return push(L, vm.Int(t.session.Now())) },
	}
}

func (t *Tracer) checkHandler(L *lua.LState, n int) func() error {
	function := vm.CheckFunction(L, n)
	return func() error { return t.call(function) }
}

func (t *Tracer) registering(register func(func() error)) lua.LGFunction {
	return func(L *lua.LState) int {
		register(t.checkHandler(L, 1))
		return 0
	}
}

func (t *Tracer) scheduling(schedule func(time.Duration, func() error), least time.Duration) lua.LGFunction {
	const century = 100 * 365 * 24 * 3600
	return func(L *lua.LState) int {
		seconds := checkSeconds(L, 1)
		if math.IsNaN(seconds) || seconds < least.Seconds() {
			return fail(L, badArgument(L, 1, "the time is in seconds, and must be at least %v", least))
		}
		schedule(time.Duration(min(seconds, century)*float64(time.Second)), t.checkHandler(L, 2))
		return 0
	}
}

// checkSeconds reads argument n as a time in seconds. It may be a number, or a string with a unit, such as "2m".
func checkSeconds(L *lua.LState, n int) float64 {
	if text, isText := L.Get(n).(lua.LString); isText {
		if d, ok := option.ParseDuration(string(text), time.Second); ok {
			return d.Seconds()
		}
	}
	return vm.CheckFloat(L, n)
}

func (t *Tracer) exit(L *lua.LState) int {
	t.session.Exit(checkExitStatus(L))
	vm.Unwind(L, session.ErrExit)
	return 0
}

// checkExitStatus returns the argument of exit(), or nil if there is none.
func checkExitStatus(L *lua.LState) *int {
	if L.Get(1) == lua.LNil {
		return nil
	}
	n := vm.CheckInt(L, 1)
	if n < 0 || n > math.MaxUint8 {
		vm.ArgError(L, 1, "an exit status is from 0 to 255")
	}
	return new(int(n))
}

func (t *Tracer) losses(L *lua.LState) int {
	counts := t.session.Losses().ByCause()
	table := vm.NewTable(0, len(counts))
	table.Metatable = t.classes.record
	for cause, count := range counts {
		table.RawSetString(object.Cause(cause).String(), vm.Int(count))
	}
	return push(L, table)
}

func (t *Tracer) declareOption(L *lua.LState) int {
	declared := option.Option{Name: vm.CheckString(L, 1), Default: t.freeze(L.Get(2))}
	if valid, _ := regexp.MatchString(`^[A-Za-z][\w-]*$`, declared.Name); !valid || declared.Name == "help" {
		return fail(L, badArgument(L, 1, "an option cannot be named '%s'", declared.Name).
			WithHint("a name has letters, digits, - and _, with no dashes in front; --help is gtr's"))
	}
	switch declared.Default.(type) {
	case nil, capture.Bool, capture.Int, capture.Float, capture.String:
	default:
		vm.ArgError(L, 2, "nil, boolean, number or string expected, got "+vm.TypeName(L.Get(2)))
	}
	if L.Get(3) != lua.LNil {
		declared.Help = vm.CheckString(L, 3)
	}
	if L.Get(4) != lua.LNil {
		declared.Unit = option.Unit(vm.CheckString(L, 4))
		if !slices.Contains(option.Units(), string(declared.Unit)) || L.Get(2).Type() != lua.LTNumber {
			vm.ArgError(L, 4, "a unit goes with a number, and is "+diag.List(option.Units(), "or"))
		}
	}
	value, err := t.options.Declare(declared)
	if err != nil {
		vm.Unwind(L, err)
	}
	if t.optionsOnly && t.options.AllDeclared() {
		vm.Unwind(L, session.ErrExit)
	}
	t.updateArguments()
	return push(L, vm.IntIfWhole(t.thaw(value)))
}

// updateArguments refreshes the global arg after a call of option(). Until an option is declared, the word after it
// on the command line looks like a plain argument, and must now be removed.
func (t *Tracer) updateArguments() {
	arguments := t.options.Arguments()
	arg, isTable := t.vm.Global("arg").(*lua.LTable)
	if !isTable || slices.Equal(arguments, t.arguments) {
		return
	}
	for i := range t.arguments {
		vm.RawSet(arg, vm.Int(int64(i+1)), lua.LNil)
	}
	for i, word := range arguments {
		vm.RawSet(arg, vm.Int(int64(i+1)), lua.LString(word))
	}
	t.arguments = arguments
}
