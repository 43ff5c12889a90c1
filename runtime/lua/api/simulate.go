package api

import (
	"cmp"
	"errors"
	"io"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/option"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// A Bench is what a test of a script needs from outside.
type Bench struct {
	// Find reads a script or a tool.
	Find func(name string) (*diag.File, *syntax.Function, error)
	// Output returns what was printed since it was last called.
	Output func() string
	// Case is told of each case that a test file declares.
	Case func(name string, run func() error)
}

// A simulation is what the module gtr.test cannot do in Lua.
type simulation struct {
	*Tracer
	Bench
	inProbe      bool
	states       *lua.LTable // by variable
	aggregations []*state.Simulated
}

// Simulate has state live on the host, and offers the module gtr.simulation.
func (t *Tracer) Simulate(bench Bench) {
	s := &simulation{Tracer: t, Bench: bench, states: vm.NewTable(0, 0)}
	s.defineState()
	t.vm.Preload("gtr.simulation", func(L *lua.LState) int {
		module := t.newMethods(functions{
			"load": s.load, "run": s.run, "print_unread": s.printUnread, "opaque": opaque, "case": s.declareCase,
			"freeze":  func(L *lua.LState) int { return give(L, vm.Freeze(vm.CheckFunction(L, 1))) },
			"output":  func(L *lua.LState) int { return give(L, lua.LString(s.Output())) },
			"matches": matches, "exit": unwind,
		})
		module.RawSetString("states", s.states)
		return give(L, module)
	})
}

func (s *simulation) declareCase(L *lua.LState) int {
	name, function := vm.CheckString(L, 1), vm.CheckFunction(L, 2)
	s.Case(name, func() error { return s.call(function) })
	return 0
}

func matches(L *lua.LState) int {
	return give(L, lua.LBool(wildcard.Matches(vm.CheckString(L, 1), vm.CheckString(L, 2))))
}

// unwind is exit() for a run that only the test ends.
func unwind(L *lua.LState) int {
	vm.Exit(L, int(vm.OptInt(L, 1, 0)))
	return 0
}

// opaque hides a Lua function from freezing, which would copy what it captures.
func opaque(L *lua.LState) int {
	function := vm.CheckFunction(L, 1)
	return give(L, L.NewFunction(func(L *lua.LState) int {
		L.Insert(function, 1)
		L.Call(L.GetTop()-1, lua.MultRet)
		return L.GetTop()
	}))
}

// load returns a script as a function, with its options and arg set from the other arguments.
func (s *simulation) load(L *lua.LState) int {
	name := vm.CheckString(L, 1)
	file, chunk, err := s.Find(name)
	check(L, err)
	*s.options = *option.NewSet(chunk)
	for i := 2; i <= L.GetTop(); i++ {
		s.options.Words = append(s.options.Words, vm.ToString(L, L.Get(i)))
	}
	function, err := s.vm.Load(file)
	check(L, err)
	arguments := s.defineArg(name)
	return give(L, L.NewFunction(func(L *lua.LState) int {
		L.Push(function)
		for _, argument := range arguments {
			L.Push(argument)
		}
		L.Call(len(arguments), 0)
		check(L, s.options.CheckWords(nil))
		return 0
	}))
}

// run(in_probe, fn, ...) gives "returned" and fn's result, "faulted" and why, or "exited" and the status.
func (s *simulation) run(L *lua.LState) int {
	var args []lua.LValue
	for i := 3; i <= L.GetTop(); i++ {
		args = append(args, L.Get(i))
	}
	call := s.vm.Call
	if s.inProbe = lua.LVAsBool(L.Get(1)); s.inProbe {
		call = s.vm.CallProbe
	}
	results, err := call(L.Get(2), args...)
	s.inProbe = false
	outcome, detail := "returned", append(results, lua.LNil)[0]
	if fault, ok := errors.AsType[*vm.Fault](err); ok {
		outcome, detail = "faulted", lua.LString(fault.Error())
	} else if exit, ok := errors.AsType[*vm.ExitError](err); ok {
		outcome, detail = "exited", vm.Int(int64(exit.Status))
	} else {
		check(L, err)
	}
	L.Push(lua.LString(outcome))
	L.Push(detail)
	return 2
}

func (s *simulation) printUnread(L *lua.LState) int {
	var reports state.Reports
	for _, a := range s.aggregations {
		if !a.Read && a.Decl.Shape != nil {
			snapshot, err := a.Snapshot()
			check(L, err)
			_, _ = io.WriteString(s.session.Output, reports.Next(s.session.State.Report(snapshot)))
		}
	}
	return 0
}

func (s *simulation) defineState() {
	all := functions{"drain": s.drain, "clear": s.clear}
	for name, create := range map[string]lua.LGFunction{"map": s.newMap, "shared": s.newShared} {
		all[name] = func(L *lua.LState) int {
			create(L)
			s.states.RawSetString(vm.CallSite(L).Variable, L.Get(-1))
			return 1
		}
	}
	inline := map[diag.Span]*state.Simulated{}
	for kind := capture.Count; kind <= capture.Hist; kind++ {
		all[kind.String()] = func(L *lua.LState) int {
			if s.inProbe {
				return s.addInline(L, kind, inline)
			}
			s.newAggregation(L, kind)
			made, _ := objectOf[aggregation](L.Get(-1))
			object := newObject(s.simulated(made.Decl), s.classes.aggregation)
			s.states.RawSetString(cmp.Or(vm.CallSite(L).Variable, made.Decl.Name), object)
			return give(L, object)
		}
	}
	define(s.vm, all)
	s.classes.aggregation.RawSetString("__index", s.vm.L.NewFunction(s.index))
}

func (s *simulation) simulated(decl *state.Decl) *state.Simulated {
	s.aggregations = append(s.aggregations, &state.Simulated{Decl: decl})
	return s.aggregations[len(s.aggregations)-1]
}

func (s *simulation) addInline(L *lua.LState, kind capture.StateKind, made map[diag.Span]*state.Simulated) int {
	at, first, amount := vm.CallSite(L).At, 1, int64(0)
	if made[at] == nil {
		made[at] = s.simulated(&state.Decl{State: &capture.State{Kind: kind, Name: at.Text(), At: at}})
	}
	if kind != capture.Count {
		first, amount = 2, vm.CheckInt(L, 1)
	}
	key := s.freeze(L.Get(first))
	if L.GetTop() > first {
		parts := &capture.Table{}
		for i := first; i <= L.GetTop(); i++ {
			parts.Add(capture.String(vm.CallSite(L).Arg(i).Text()), s.freeze(L.Get(i)))
		}
		key = parts
	}
	check(L, made[at].Add(L.GetTop() >= first, key, amount))
	return 0
}

// index gives a probe the method add, or what has it for a key.
func (s *simulation) index(L *lua.LState) int {
	a, ok := objectOf[*state.Simulated](L.Get(1))
	if !ok || !s.inProbe {
		return s.indexAggregation(L)
	}
	adder := func(keyed bool, key capture.Value) lua.LGFunction {
		return func(L *lua.LState) int {
			check(L, a.Add(keyed, key, vm.OptInt(L, 2, 0)))
			return 0
		}
	}
	if L.Get(2) == lua.LString("add") && !state.IsKeyed(a.Decl) {
		return give(L, L.NewFunction(adder(false, nil)))
	}
	return give(L, s.newMethods(functions{"add": adder(true, s.freeze(L.Get(2)))}))
}

func (s *simulation) drain(L *lua.LState) int {
	snapshot := checkSnapshot(L)
	self[*state.Simulated](L, "aggregation").Clear()
	return give(L, newObject(snapshot, s.classes.aggregation))
}

func (s *simulation) clear(L *lua.LState) int {
	if a, ok := objectOf[*state.Simulated](L.Get(1)); ok {
		a.Clear()
		return 0
	}
	return s.Tracer.clear(L)
}
