package api

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/cli/option"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/lua/vm"
)

// A Harness is what a Simulation needs from the command gtr test.
type Harness struct {
	// Find reads a script or a tool.
	Find func(name string) (*diag.File, *syntax.Function, error)
	// Loaded is told of each script that a test has run, with its arguments. SkipCompiling is gtr.test's skip_compiling.
	Loaded        func(name string, words []string)
	SkipCompiling func()
	// Output returns what has been printed since it was last called.
	Output func() string
	// Case is told of each case that a test file declares.
	Case func(name string, run func() error)
}

// openModule returns the module gtr.simulation, which has what gtr.test cannot do in Lua.
func (s *Simulation) openModule(L *lua.LState) int {
	firing := func(fire func(*lua.LState, string, *lua.LTable) bool) lua.LGFunction {
		return func(L *lua.LState) int {
			s.start(L, nil)
			return push(L, lua.LBool(fire(L, vm.CheckString(L, 1), vm.CheckTable(L, 2))))
		}
	}
	module := s.newMethods(functions{
		"case": s.declareCase, "load": s.load, "objects": s.setObjects, "fire": firing(s.fire), "call": firing(s.simulateCall),
		"advance": func(L *lua.LState) int {
			s.start(L, nil)
			s.advance(L, int64(math.Round(checkSeconds(L, 1)*1e9)))
			return 0
		},
		"finish": func(L *lua.LState) int {
			if s.start(L, nil); !s.finished {
				s.finished = true
				_, err := s.session.Finish()
				check(L, err)
			}
			return 0
		},
		"status": func(L *lua.LState) int {
			if status, exited := s.session.Exited(); exited {
				return push(L, vm.Int(int64(status)))
			}
			return push(L, lua.LNil)
		},
		"skip_compiling": func(*lua.LState) int {
			s.harness.SkipCompiling()
			return 0
		},
		"output": func(L *lua.LState) int { return push(L, lua.LString(s.harness.Output())) },
		// firing returns the running probe's firing and site, or nothing in host code.
		"firing": func(L *lua.LState) int {
			if s.firing == nil {
				return 0
			}
			return push(L, s.firing) + push(L, lua.LString(s.header.site))
		},
		"matches": func(L *lua.LState) int {
			return push(L, lua.LBool(wildcard.Matches(vm.CheckString(L, 1), vm.CheckString(L, 2))))
		},
		"container": func(L *lua.LState) int {
			field := func(name string) string { return lua.LVAsString(vm.Field(vm.CheckTable(L, 1), name)) }
			described := capture.Container{Name: field("name"), ID: field("id"), Image: field("image"), Pod: field("pod"), Namespace: field("namespace")}
			return push(L, s.thaw(s.source.container(described)))
		},
		"opaque": opaque, "default": defaultOf,
	})
	module.RawSetString("states", s.states)
	module.RawSetString("faults", s.faults)
	return push(L, module)
}

func (s *Simulation) declareCase(L *lua.LState) int {
	name, function := vm.CheckString(L, 1), vm.CheckFunction(L, 2)
	s.harness.Case(name, func() error { return s.call(function) })
	return 0
}

// load runs a script's top level and its on_start handlers. The other arguments are its command line.
func (s *Simulation) load(L *lua.LState) int {
	name := vm.CheckString(L, 1)
	file, chunk, err := s.harness.Find(name)
	check(L, err)
	s.options = option.NewSet(chunk)
	for i := 2; i <= L.GetTop(); i++ {
		s.options.Words = append(s.options.Words, vm.ToString(L, L.Get(i)))
	}
	declaredBefore, words := len(s.probes), slices.Clone(s.options.Words)
	s.start(L, func() error {
		if err := s.Run(name, file); err != nil {
			return err
		}
		for _, p := range s.probes[declaredBefore:] {
			s.iterate(L, p)
		}
		return s.options.CheckWords(nil)
	})
	if s.harness.Loaded(name, words); len(s.objects) > 0 {
		s.advance(L, 0)
	}
	return 0
}

// start starts the session at the test's first step, with a script unless that is nil. A script
// that is loaded later runs at once, as a handler would.
func (s *Simulation) start(L *lua.LState, script func() error) {
	switch {
	case !s.started:
		if s.started = true; script == nil {
			script = func() error { return nil }
		}
		s.session.Start(script)
		check(L, s.session.Err())
	case script != nil:
		s.session.Handlers.After(0, script)
		s.advance(L, 0)
	}
}

// opaque wraps a Lua function so that probes do not freeze it, and it still sees the test's state.
func opaque(L *lua.LState) int {
	function := vm.CheckFunction(L, 1)
	return push(L, L.NewFunction(func(L *lua.LState) int {
		L.Insert(function, 1)
		vm.Invoke(L, L.GetTop()-1, lua.MultRet)
		return L.GetTop()
	}))
}

// defaultOf(name, n) returns the compiler's default for the nth parameter of a builtin.
func defaultOf(L *lua.LState) int {
	declared, found := builtin.Lookup(vm.CheckString(L, 1))
	if n := vm.CheckInt(L, 2); found && n >= 1 && n <= int64(len(declared.InProbes().Params)) {
		if number, isInt := declared.InProbes().Params[n-1].Default.(builtin.Int); isInt {
			return push(L, vm.Int(int64(number)))
		}
	}
	return push(L, lua.LNil)
}
