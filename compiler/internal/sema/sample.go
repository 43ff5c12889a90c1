package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// sample takes one, unless the filter's result is nil or false.
func (c *checker) sample(result term) {
	c.readsSite = true
	at, hook := c.probe.At, c.site.Hook
	if kind := c.runTimeType(result).Kind; !c.isTable(result) && (kind != types.None || c.runTimeType(result).IsEmpty()) {
		c.fail(result.at, "return a comparison, such as x ~= 0, or a record: {x = x}", "a filter returns a boolean or a record, not %s", c.describe(result))
	}
	if c.isNil(result) {
		c.fail(result.at, "return true, or a record, for the samples to keep", "the filter returns nothing, and would drop every sample")
	}
	c.jumpIf(result, false, c.abort, list{})

	fields := &Node{Op: OpRecord, Type: types.Type{Kind: types.Record}}
	add := func(name string, v value) { fields.addField(types.Key{Name: name}, c.node(term{v, at})) }
	add(object.SampleComm, c.apply(OpComm, types.Text(object.CommSize), at))
	if ip := c.sampledAddress(at); ip != nil {
		add(object.SampleIP, ip)
		add(object.SampleSymbol, c.frameOf(ip, at))
	}
	switch context := c.site.Context(); {
	case hook.Samples():
		for _, name := range []string{object.SampleAddr, object.SamplePeriod, object.SampleRaw} {
			add(name, c.argument(term{knownString(name), at}, at))
		}
	case context == target.RecordContext:
		add(object.SampleRaw, c.rawRecord(at))
		fallthrough
	case context == target.SyscallContext, context == target.ArgumentsContext:
		add(object.SampleArgs, c.argsRecord(at))
	}
	if c.probe.Sample.Stacks {
		if !hook.InUserCode() {
			add(object.SampleKernelStack, c.stack(OpKernelStack, deepestStack, true, at))
		}
		add(object.SampleUserStack, c.stack(OpUserStack, deepestStack, true, at))
	}
	if c.isTable(result) {
		add(object.SampleData, c.dataOf(result))
	}
	c.send(object.Record{Kind: object.SampleRecord, At: at, Sample: c.probe.Sample}, fields)
}

// sampledAddress returns where the site fired, or nil if it has no registers.
func (c *checker) sampledAddress(at diag.Span) *Node {
	ip := c.kernel.Arch.InstructionPointer
	switch c.site.Context() {
	case target.ArgumentsContext, target.TrampolineContext:
		return nil
	case target.SyscallContext:
		return c.unit(cPlace{op: OpSiteWord, loc: target.Location{Kind: target.InSyscallRegs, Offset: ip}}, 0, types.WordSize, at)
	case target.RecordContext:
		// While programs run, the record's first word points to the registers.
		registers := c.unit(cPlace{address: c.word(OpContext, at)}, 0, types.WordSize, at)
		return c.unit(cPlace{address: registers}, ip, types.WordSize, at)
	}
	return c.contextWord(ip, at)
}

func (c *checker) frameOf(ip *Node, at diag.Span) *Node {
	op := OpFrame
	if c.site.Hook.InKernelCode() {
		op = OpConvert
	}
	return c.apply(op, types.Type{Kind: types.Symbol}, at, ip)
}

// dataOf returns the filter's record, or nil where it returned true.
func (c *checker) dataOf(result term) value {
	return c.choose(result.at, func(done *label) value {
		c.jumpIf(term{c.equal(result, term{knownBool(true), result.at}, result.at), result.at}, true, done, single(known{}, result.at))
		return c.node(result)
	})
}

func (c *checker) readCounter(counter *capture.Counter, call *syntax.Call) value {
	if call.Method.Value != "read" || len(call.Args) > 0 {
		c.fail(call.At, "c:read() gives the current thread's count", "a counter has only :read()")
	}
	count := c.add(&Node{Op: OpCounter, Type: types.Integer().OrNil(), At: call.At, Const: counter})
	c.faultIf(term{count, call.At}, false, "the counter was not running on this CPU; the PMU may have too few")
	return count
}
