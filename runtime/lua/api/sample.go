package api

import (
	"cmp"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

// checkSample takes the arguments of sample(). Either function may be nil.
func (t *Tracer) checkSample(L *lua.LState) (opts settings, sample *capture.Sample, filter, on *lua.LFunction) {
	if _, isFunction := L.Get(2).(*lua.LFunction); isFunction {
		fail(L, badArgument(L, 2, "sample() takes a table of options").
			WithHint("write {filter = function(args) ... end} to choose samples in the kernel, and {on = function(s) ... end} to handle them"))
	}
	opts = checkSettings(L, 2, "sample", "filter", "on", "optional", "scope", "stacks")
	sample = &capture.Sample{Number: t.samples, Stacks: opts.flag("stacks")}
	t.samples++
	if filter = opts.function("filter"); filter != nil {
		checkProbeFunction(L, 2, filter)
	}
	return opts, sample, filter, opts.function("on")
}

func (t *Tracer) declareSample(L *lua.LState) int {
	opts, sample, filter, on := t.checkSample(L)
	probe := t.addProbe(L, opts, filter, nil, false)
	if probe != nil {
		probe.Sample = sample
		t.listenToSamples(sample, on)
	}
	return t.giveHandle(L, probe)
}

// listenToSamples does nothing if on is nil.
func (t *Tracer) listenToSamples(sample *capture.Sample, on *lua.LFunction) {
	if on != nil {
		t.session.OnSample(sample, t.newListener(on, t.sampleFields).handle)
	}
}

func (t *Tracer) sampleFields(schema *object.Record) []eventField {
	fields := []eventField{{lua.LString("stack"), func(e session.Event) lua.LValue {
		if stack, has := e.Stack(); has {
			return t.thaw(stack)
		}
		return lua.LNil
	}}}
	// What a site cannot give is as perf has it there.
	usual := map[string]lua.LValue{
		object.SampleIP: vm.Int(0), object.SampleAddr: vm.Int(0), object.SamplePeriod: vm.Int(1), object.SampleRaw: lua.LString(""),
	}
	for _, name := range []string{
		object.SampleComm, object.SampleIP, object.SampleSymbol, object.SampleAddr, object.SamplePeriod,
		object.SampleRaw, object.SampleArgs, object.SampleData,
	} {
		i, absent := schema.Type.FieldIndex(types.Key{Name: name}), cmp.Or(usual[name], lua.LNil)
		fields = append(fields, eventField{lua.LString(name), func(e session.Event) lua.LValue {
			if i < 0 {
				return absent
			}
			return t.thaw(t.session.Codec.Decode(e.Fields().Field(i)))
		}})
	}
	return fields
}
