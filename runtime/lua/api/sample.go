package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

func (t *Tracer) declareSample(L *lua.LState) int {
	if _, isFunction := L.Get(2).(*lua.LFunction); isFunction {
		fail(L, badArgument(L, 2, "sample() takes a table of options").
			WithHint("write {filter = function(args) ... end} to choose samples in the kernel, and {on = function(s) ... end} to handle them"))
	}
	opts := checkSettings(L, 2, "sample", "filter", "may_not_return", "on", "optional", "scope", "stacks")
	d := &declaration{sample: &capture.Sample{Number: t.samples, Stacks: opts.flag("stacks")}, function: opts.function("filter")}
	d.patterns = checkPatterns(L, L.Get(1))
	if t.samples++; d.function != nil {
		checkProbeFunction(L, 2, d.function)
	}
	on := opts.function("on")
	results := t.declare(L, d, opts)
	if on != nil {
		t.session.Handlers.Subscribe(event.Topic{Sample: d.sample}, t.newEventHandler(on, t.sampleFields))
	}
	return results
}

func (t *Tracer) sampleFields(schema *event.Schema) []eventField {
	stack := eventField{lua.LString("stack"), func(e *event.Event) lua.LValue {
		if stack, has := e.Stack(); has {
			return t.thaw(stack)
		}
		return lua.LNil
	}}
	// Where a site cannot give a field, the value is what perf would record there.
	orElse := func(name string, plan *value.Plan, absent lua.LValue) eventField {
		if plan == nil {
			return eventField{lua.LString(name), func(*event.Event) lua.LValue { return absent }}
		}
		return t.fieldOf(plan)
	}
	f := schema.SampleFields
	return []eventField{
		stack, orElse("comm", f.Comm, lua.LNil), orElse("ip", f.IP, vm.Int(0)), orElse("symbol", f.Symbol, lua.LNil),
		orElse("addr", f.Addr, vm.Int(0)), orElse("period", f.Period, vm.Int(1)), orElse("raw", f.Raw, lua.LString("")),
		orElse("args", f.Args, lua.LNil), orElse("data", f.Data, lua.LNil), orElse("container", f.Container, lua.LNil),
	}
}
