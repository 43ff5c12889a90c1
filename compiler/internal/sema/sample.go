package sema

import (
	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// sample emits a sample, unless result, which is what the filter returned, is nil or false.
func (em *emitter) sample(result term) {
	em.site.consulted = true
	at, hook := em.probe.At, em.site.Hook
	if kind := em.runTimeType(result).Kind; !em.isTable(result) && (kind != types.None || em.runTimeType(result).IsEmpty()) {
		fail(result.at, "return a comparison, such as x ~= 0, or a record: {x = x}", "a filter returns a boolean or a record, not %s", em.describe(result))
	}
	if em.isNil(result) {
		fail(result.at, "return true, or a record, for the samples to keep", "the filter returns nothing, and would drop every sample")
	}
	em.jumpIf(result, false, em.abort, list{})

	fields := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	add := func(name string, v value) { fields.addField(types.Key{Name: name}, em.node(term{v, at})) }
	add(object.SampleComm, em.apply(OpComm, types.Text(object.CommSize), at))
	if ip := em.sampledAddress(at); ip != nil {
		add(object.SampleIP, ip)
		add(object.SampleSymbol, em.frameOf(ip, at))
	}
	switch context := em.site.Context(); {
	case hook.Samples():
		for _, name := range []string{object.SampleAddr, object.SamplePeriod, object.SampleRaw} {
			add(name, em.memory.argument(term{knownString(name), at}, at))
		}
	case context == target.RecordContext:
		add(object.SampleRaw, em.memory.rawRecord(at))
		fallthrough
	case context == target.SyscallContext, context == target.ArgumentsContext:
		add(object.SampleArgs, em.memory.argsRecord(at))
	}
	if em.probe.Sample.Stacks {
		if !hook.InUserCode() {
			add(object.SampleKernelStack, em.memory.stack(OpKernelStack, builtin.StackDepth, true, at))
		}
		add(object.SampleUserStack, em.memory.stack(OpUserStack, builtin.SampleStackDepth, true, at))
	}
	if em.isTable(result) {
		add(object.SampleData, em.dataOf(result))
	}
	em.send(object.Record{Kind: object.SampleRecord, At: at, Sample: em.probe.Sample}, fields)
}

// sampledAddress returns the address of the instruction at which the site fired, or nil if the site
// has no registers.
func (em *emitter) sampledAddress(at diag.Span) *Node {
	ip := em.kernel.Arch.InstructionPointer
	switch em.site.Context() {
	case target.ArgumentsContext, target.TrampolineContext:
		return nil
	case target.SyscallContext:
		return em.memory.readAligned(cPlace{op: OpSiteWord, loc: target.Location{Kind: target.InSyscallRegs, Offset: ip}}, 0, types.WordSize, at)
	case target.RecordContext:
		// While programs run, the record's first word points to the registers.
		registers := em.memory.readAligned(cPlace{address: em.word(OpContext, at)}, 0, types.WordSize, at)
		return em.memory.readAligned(cPlace{address: registers}, ip, types.WordSize, at)
	}
	return em.memory.contextWord(ip, at)
}

func (em *emitter) frameOf(ip *Node, at diag.Span) *Node {
	op := OpFrame
	if em.site.Hook.InKernelCode() {
		op = OpConvert
	}
	return em.apply(op, types.Type{Kind: types.Symbol}, at, ip)
}

// dataOf returns the filter's record, or nil where it returned true.
func (em *emitter) dataOf(result term) value {
	return em.choose(result.at, func(done *label) value {
		em.jumpIf(term{em.equal(result, term{knownBool(true), result.at}, result.at), result.at}, true, done, single(known{}, result.at))
		return em.node(result)
	})
}

func (c *checker) readCounter(counter *capture.Counter, call *syntax.Call) value {
	if call.Method.Value != "read" || len(call.Args) > 0 {
		fail(call.At, "c:read() gives the current thread's count", "a counter has only :read()")
	}
	count := c.add(&Node{Op: OpCounter, Type: types.Integer().OrNil(), At: call.At, Const: counter})
	c.faultIf(term{count, call.At}, false, "the counter was not running on this CPU; the PMU may have too few")
	return count
}
