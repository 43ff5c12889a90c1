package lower

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

func (f *function) value(n *sema.Node) value {
	switch n.Op {
	case sema.OpConst:
		return f.constant(n.Type, n.Const)
	case sema.OpNarrow:
		return f.as(n.Type, f.arg(n, 0))
	case sema.OpField:
		return f.arg(n, 0).fields[n.Int]
	case sema.OpRecord:
		v := f.blank(n.Type, types.TagPayload)
		v.fields = f.all(n.Args)
		return v
	case sema.OpSiteName, sema.OpFuncName:
		return f.siteText(n)
	}
	return f.values[n]
}

func (f *function) all(nodes []*sema.Node) []value {
	values := make([]value, len(nodes))
	for i, n := range nodes {
		values[i] = f.value(n)
	}
	return values
}

func (f *function) arg(n *sema.Node, i int) value { return f.value(n.Args[i]) }

func (f *function) word(n *sema.Node, i int) *ssa.Value { return f.arg(n, i).word }

// node builds the code for one node of a list.
func (f *function) node(n *sema.Node) value {
	switch op := n.Op; {
	case op == sema.OpConvert:
		return f.convert(n.Type, f.arg(n, 0))
	case op == sema.OpEqual:
		return f.boolean(f.equal(f.arg(n, 0), f.arg(n, 1)))
	case op == sema.OpNot:
		return f.boolean(f.Not(f.truthy(f.arg(n, 0))))
	case op < sema.OpConvert:
		return f.arithmetic(n)
	case op <= sema.OpAddress4:
		return f.stringOp(n)
	case op == sema.OpCommandLine:
		return f.commandLine(n.Type)
	case op == sema.OpSnapshot:
		return f.snapshot(n)
	case op <= sema.OpRawRecord:
		return f.read(n)
	case op == sema.OpSaved:
		return f.nilIfUnpaired(f.as(n.Type, f.view(memoryRef{f.call.Saved, 0}, f.call.SavedType)))
	case op == sema.OpElapsed:
		return f.nilIfUnpaired(f.wordValue(n.Type, f.call.Elapsed))
	case op == sema.OpEntryKey:
		return f.as(n.Type, f.loop.key())
	case op == sema.OpEntryValue:
		return f.as(n.Type, f.loop.value())
	case op == sema.OpSerial:
		return f.wordValue(n.Type, f.serial(n.At))
	case op == sema.OpSignal:
		return f.boolean(f.Immediate(ssa.OpNe, f.Extend(f.Call(asm.FnSendSignal, f.word(n, 0)), 32, false), 0))
	case op == sema.OpHolding:
		return f.holdingDepth(n)
	case op == sema.OpBeginHold:
		return f.beginHold(n)
	case op == sema.OpComm:
		return f.comm(n)
	case op == sema.OpInInterrupt:
		return f.boolean(f.inInterrupt())
	case op == sema.OpTraced:
		return f.boolean(f.traced(f.arg(n, 0)))
	case op == sema.OpKernelStack:
		return f.kernelStackOp(n)
	case op == sema.OpUserStack:
		return f.userStack(n.Type, n.Int == 1)
	case op == sema.OpWalk:
		args := make([]*ssa.Value, len(n.Args))
		for i := range args {
			args[i] = f.word(n, i)
		}
		return f.wordValue(n.Type, f.walker.call(n, args))
	case op == sema.OpFrame:
		return f.wordValue(n.Type, f.userFrame(f.word(n, 0)))
	case op == sema.OpMapping:
		return f.convert(n.Type, value{word: f.mappingAt(f.word(n, 0))})
	case op == sema.OpLoadBias:
		return f.loadBias(n.Type, n.Image)
	case op == sema.OpCgroupPath, op == sema.OpContainer, op == sema.OpCharged:
		return f.cgroupOp(n)
	case op == sema.OpWithin:
		return f.boolean(f.within(f.word(n, 0), n.Ranges))
	case op == sema.OpCounter:
		return f.readCounter(n.Type, n.Const.(*capture.Counter))
	case op == sema.OpTableGet:
		return f.tableGet(n)
	case op < sema.OpGet:
		return f.wordValue(n.Type, f.contextWord(n))
	case op <= sema.OpIncrease:
		return f.stateOp(n)
	}
	f.effect(n)
	return value{}
}

func (f *function) nilIfUnpaired(v value) value {
	if f.call.Unpaired != nil {
		v.tag = f.Select(f.call.Unpaired, f.Const(int64(types.TagNil)), v.tag)
	}
	return v
}

func (p *Program) convert(t types.Type, v value) value {
	if t.Kind.IsBuffer() {
		v.Type = t
		return v
	}
	return p.presentIf(p.Immediate(ssa.OpNe, v.word, 0), p.wordValue(t, v.word))
}

func (f *function) contextWord(n *sema.Node) *ssa.Value {
	switch n.Op {
	case sema.OpArgument:
		if f.call.Argument != nil {
			return f.call.Argument(n)
		}
		return f.SiteWord(n)
	case sema.OpSiteWord, sema.OpSiteAddress:
		return f.SiteWord(n)
	case sema.OpContext:
		return f.Address(f.Context())
	case sema.OpIteration:
		return f.loop.iteration
	case sema.OpCPU:
		return f.cpu()
	case sema.OpTask:
		return f.Task()
	case sema.OpNow:
		return f.Now()
	case sema.OpRandom:
		return f.Extend(f.Call(asm.FnGetPrandomU32), 32, false)
	}
	if len(n.Args) == 0 {
		return f.currentID(n.Op)
	}
	return f.taskID(n.Op, f.word(n, 0))
}

func (p *Program) serial(at diag.Span) *ssa.Value {
	count := p.mapFor(mapKey{role: object.Private, contents: fmt.Sprintf("serial %p %d", at.File, at.Start)}, func() *object.Map {
		return oneValue("serial", types.WordSize)
	})
	return p.Immediate(ssa.OpAdd, p.FetchAdd(p.Global(count, 0), p.Const(1)), 1)
}

// Now reads CLOCK_MONOTONIC.
func (p *Program) Now() *ssa.Value { return p.Call(asm.FnKtimeGetNs) }

func (p *Program) cpu() *ssa.Value { return p.Extend(p.Query(asm.FnGetSmpProcessorId), 32, false) }

func (f *function) effect(n *sema.Node) {
	switch n.Op {
	case sema.OpAggregate:
		f.aggregate(n)
	case sema.OpEmit:
		if len(n.Args) > 1 {
			f.emitFor(f.word(n, 1), n.Record, f.arg(n, 0))
		} else {
			f.emit(n.Record, f.arg(n, 0), f.call.Verdict != nil)
		}
	case sema.OpFlush:
		f.flush(n.Const.(*capture.Event))
	case sema.OpKeep:
		f.setVerdict(1)
	case sema.OpEndHold:
		f.endHold(f.arg(n, 0))
	case sema.OpUnpaired:
		f.Count(f.loss(object.Unpaired, n.Fault, ""))
	case sema.OpOverride:
		f.Store(f.Override, 0, types.WordSize, f.word(n, 0))
	case sema.OpExit:
		f.setVerdict(1) // A function that ends the run wants the call at which it does so.
		f.exit(f.all(n.Args))
	case sema.OpCharge:
		f.charge.set(f.word(n, 0))
	case sema.OpResult:
		result := f.arg(n, 0)
		f.store(memoryRef{f.call.Saved, 0}, f.call.SavedType, result)
		f.call.Returned(f.Immediate(ssa.OpEq, result.tag, int64(types.TagFalse)))
	case sema.OpLabel, sema.OpJump, sema.OpJumpIf, sema.OpLoop:
		f.control(n)
	default:
		panic(fmt.Sprintf("no code for operation %d", n.Op))
	}
}
