package api

import (
	"cmp"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/format"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/value/state"
)

// defineProbeSide gives a Simulation the builtins that act differently in a probe, and those
// that need C types or the script's syntax. The ones that only read the made-up firing are
// written in Lua, in the module gtr.test.probes.
func (s *Simulation) defineProbeSide() {
	all := functions{"serial": s.serial, "holding": s.holding, "buf": s.buf, "cast": s.cast, "syscall.capture": s.captureSyscall}
	// inProbes adds a builtin that does one thing in a probe and stays as it is in host code.
	inProbes := func(name string, probeSide lua.LGFunction) {
		hostSide := s.vm.Global(name).(*lua.LFunction).GFunction
		all[name] = func(L *lua.LState) int {
			if s.firing != nil {
				return probeSide(L)
			}
			return hostSide(L)
		}
	}
	inProbes("print", func(L *lua.LState) int { return s.queueText(L, printedLine) })
	inProbes("printf", func(L *lua.LState) int { return s.queueText(L, formattedText) })
	inProbes("exit", s.exitFromProbe)
	constructors := []string{"map", "shared"}
	for kind := capture.Count; kind <= capture.Hist; kind++ {
		constructors = append(constructors, kind.String())
		inProbes(kind.String(), func(L *lua.LState) int { return s.addInline(L, kind) })
	}
	define(s.vm, all)
	for _, name := range constructors {
		define(s.vm, functions{name: s.listingState(s.vm.Global(name).(*lua.LFunction).GFunction)})
	}
	s.classes.aggregation.RawSetString("__index", s.vm.L.NewFunction(s.indexInProbe))
	for name, method := range (functions{"emit": s.emit, "emit_for": s.emitFor}) {
		vm.Field(s.classes.emitter, "__index").(*lua.LTable).RawSetString(name, s.vm.L.NewFunction(method))
	}
}

// listingState makes a constructor add its result to gtr.test.state, under its variable's name.
func (s *Simulation) listingState(construct lua.LGFunction) lua.LGFunction {
	return func(L *lua.LState) int {
		results := construct(L)
		if results == 1 {
			name := vm.CallSite(L).Variable
			if a, isAggregation := objectOf[aggregation](L.Get(-1)); isAggregation {
				name = cmp.Or(name, a.Decl.Name)
			} else if m, isMap := objectOf[hostMap](L.Get(-1)); isMap {
				// A store into a full map is an error on the host, but only a loss in a probe.
				m.Decl.Capacity = maxCapacity
			}
			s.states.RawSetString(name, L.Get(-1))
		}
		return results
	}
}

// send queues a record of the running probe, unless it goes to a recorder or its thread holds it.
func (s *Simulation) send(record object.Record, fields *capture.Table) error {
	e, err := s.source.encode(record, s.header, fields)
	if err != nil {
		return err
	}
	if record.Event != nil && record.Event.Recorder != nil {
		s.record(e)
	} else if holder := s.ownHolder(); holder != nil {
		holder.events = append(holder.events, e)
	} else {
		s.source.queue = append(s.source.queue, e)
	}
	return nil
}

// queueText queues a print or printf as a record that has only literal text.
func (s *Simulation) queueText(L *lua.LState, text func(*lua.LState) []byte) int {
	// In a probe a table is a record, and prints its fields.
	for i := 1; i <= L.GetTop(); i++ {
		if L.Get(i).Type() == lua.LTTable {
			L.Replace(i, lua.LString(s.codec.Text(s.recordFrom(L.Get(i)))))
		}
	}
	check(L, s.send(object.Record{Kind: object.PrintfRecord, Format: format.Format{Tail: string(text(L))}}, &capture.Table{}))
	return 0
}

func (s *Simulation) emit(L *lua.LState) int {
	if s.firing == nil {
		return onlyInProbes(":emit()")(L)
	}
	record := object.Record{Kind: object.EventRecord, Event: checkSelf[emitter](L, "event").Event}
	check(L, s.send(record, s.recordFrom(L.Get(2))))
	return 0
}

func (s *Simulation) exitFromProbe(L *lua.LState) int {
	status := checkExitStatus(L)
	s.probeExit = func() { s.session.Exit(status) }
	vm.Unwind(L, session.ErrExit)
	return 0
}

// addInline is a call such as count(key) or hist(amount, key), which has an aggregation of its own.
func (s *Simulation) addInline(L *lua.LState, kind capture.StateKind) int {
	call, firstKey, amount := vm.CallSite(L), 1, int64(0)
	if s.inline[call.At] == nil {
		s.inline[call.At] = s.store.NewAggregation(&capture.State{Kind: kind, Name: call.At.Text(), At: call.At})
	}
	if kind != capture.Count {
		firstKey, amount = 2, vm.CheckInt(L, 1)
	}
	key := s.freeze(L.Get(firstKey))
	if L.GetTop() > firstKey {
		parts := &capture.Table{}
		for i := firstKey; i <= L.GetTop(); i++ {
			parts.Add(capture.String(call.Arg(i).Text()), s.freeze(L.Get(i)))
		}
		key = parts
	}
	check(L, s.inline[call.At].Add(L.GetTop() >= firstKey, key, amount))
	return 0
}

// indexInProbe gives a probe the method add for a:add(), and a table with that method for a[key]:add().
func (s *Simulation) indexInProbe(L *lua.LState) int {
	a, isAggregation := objectOf[aggregation](L.Get(1))
	if !isAggregation || s.firing == nil {
		return s.indexAggregation(L)
	}
	adder := func(keyed bool, key capture.Value) lua.LGFunction {
		return func(L *lua.LState) int {
			check(L, a.Add(keyed, key, vm.OptInt(L, 2, 0)))
			return 0
		}
	}
	if L.Get(2) == lua.LString("add") && !state.IsKeyed(a.Decl) {
		return push(L, L.NewFunction(adder(false, nil)))
	}
	return push(L, s.newMethods(functions{"add": adder(true, s.freeze(L.Get(2)))}))
}

// newCounter returns a counter that reads the firing's field of the same name, and 0 in host code.
func (s *Simulation) newCounter(L *lua.LState) int {
	name := vm.CheckString(L, 1)
	return push(L, s.newMethods(functions{"read": func(L *lua.LState) int {
		if s.firing == nil {
			return push(L, vm.Int(0))
		}
		if vm.Field(s.firing, name) == lua.LNil {
			vm.RaiseFault(L, "the probe reads a counter: give the firing a field "+name)
		}
		return push(L, vm.Field(s.firing, name))
	}}))
}

func (s *Simulation) serial(L *lua.LState) int {
	at := vm.CallSite(L).At
	s.serials[at]++
	return push(L, vm.Int(s.serials[at]))
}

func (s *Simulation) buf(L *lua.LState) int {
	data, isReadable := L.Get(1).(lua.LString)
	length, most := vm.CheckInt(L, 2), int64(builtin.DefaultString)
	if call := vm.CallSite(L).Call; call != nil && len(call.Args) > 1 && isConstant(call.Args[1]) {
		most = length
	}
	if !isReadable || length < 0 {
		return push(L, lua.LNil)
	}
	if data, most = data[:min(length, int64(len(data)))], vm.OptInt(L, 3, most); int64(len(data)) > most {
		data = data[:most] + "..."
	}
	return push(L, data)
}

// isConstant reports whether an expression uses only literals, sizeof, and variables from outside
// the probe function. The compiler finds some more constants, such as a local that is never changed.
func isConstant(e syntax.Expr) bool {
	constant := true
	syntax.Walk(e, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Call:
			callee, isName := n.Func.(*syntax.Name)
			constant = constant && isName && callee.Name == "sizeof"
		case *syntax.Name:
			constant = constant && (n.Var == nil || n.Var.Captured)
		}
		return constant
	})
	return constant
}

// cast narrows an integer as C would. A table or string that stands for a pointer stays as it is.
func (s *Simulation) cast(L *lua.LState) int {
	x := L.Get(2)
	if x.Type() == lua.LTBool || x == lua.LNil {
		x = vm.Int(map[lua.LValue]int64{lua.LTrue: 1}[x])
	}
	n, isInt := vm.ToInt(x)
	if strings.Contains(vm.CheckString(L, 1), "*") && isInt && n == 0 {
		return push(L, lua.LNil)
	}
	// A type that this machine's kernel does not describe, such as a user program's, narrows nothing.
	typ, err := target.ParseType(s.cTypes(), vm.CheckString(L, 1))
	if err != nil || !isInt {
		return push(L, x)
	}
	if scalar, _ := types.ScalarOf(typ); scalar.Size > 0 && scalar.Size < types.WordSize {
		n = types.Extend(uint64(n), 8*scalar.Size, scalar.Signed)
	}
	return push(L, vm.Int(n))
}
