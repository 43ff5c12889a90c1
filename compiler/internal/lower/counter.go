package lower

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/capture"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// BPF can read only a CPU's counter, and not a thread's. So each context switch adds what the CPU
// has counted since the previous switch to the total of the thread that leaves. A thread's count is
// its total, plus what the CPU has counted in the current time slice.

// A PerfCounter has the maps that implement one perf counter.
type PerfCounter struct {
	events *object.Map
	slices *object.Map // for each CPU, the slice... words
	totals *object.Map // by task
}

// The offsets of the words that describe a CPU's current time slice.
const (
	sliceStart = iota * types.WordSize // the CPU's count at the last switch
	sliceNumber
	sliceSize
)

const (
	currentCPU = 0xffffffff // BPF_F_CURRENT_CPU
	maxThreads = 65536
	minErrno   = -4095
)

func (u *Unit) perfCounter(counter *capture.Counter) PerfCounter {
	if i := slices.IndexFunc(u.PerfCounters, func(t PerfCounter) bool { return t.events.Counter == counter }); i >= 0 {
		return u.PerfCounters[i]
	}
	t := PerfCounter{
		events: u.AddMap(u.perfEvents("counter")),
		slices: u.AddMap(&object.Map{Name: "slices", Type: object.PerCPUArray, KeySize: 4, ValueSize: sliceSize, MaxEntries: 1}),
		totals: u.AddMap(u.Hash("totals", object.Hash, types.WordSize, types.WordSize, maxThreads)),
	}
	t.events.Role, t.events.Counter = object.CounterEvents, counter
	t.slices.Role, t.totals.Role = object.Private, object.Private
	u.PerfCounters = append(u.PerfCounters, t)
	return t
}

func (u *Unit) perfEvents(name string) *object.Map {
	return &object.Map{Name: name, Type: object.PerfEventArray, KeySize: 4, ValueSize: 4, MaxEntries: u.Kernel.CPUs}
}

// countLostSample counts a failure of bpf_perf_event_output under its cause.
func (p *Program) countLostSample(status *ssa.Value) {
	const noEvent, eventEnded = -2, -95 // ENOENT and EOPNOTSUPP
	status = p.Extend(status, 32, true)
	p.If(status, func() {
		early := p.Binary(ssa.OpOr, p.Immediate(ssa.OpEq, status, noEvent), p.Immediate(ssa.OpEq, status, eventEnded))
		p.countBy(p.loss(object.Events, "their CPU was coming online or going offline, and had no buffer", ""), early)
		p.If(p.Not(early), func() { p.Count(p.fullBuffer()) })
	})
}

// cpuCount reads this CPU's counter, or jumps to failed.
func (p *Program) cpuCount(t PerfCounter, failed *ssa.Block) *ssa.Value {
	// Some kernels refuse bpf_perf_event_read_value, but all have bpf_perf_event_read.
	count := p.Call(asm.FnPerfEventRead, p.Map(t.events), p.Const(currentCPU))
	p.JumpIf(p.Binary(ssa.OpULe, p.Const(minErrno), count), failed)
	return count
}

func (p *Program) readCounter(result types.Type, counter *capture.Counter) value {
	// A probe stays on its CPU, but may be preempted between two of the reads. The slice's number
	// then changes, and it tries again.
	const tries = 4
	t := p.perfCounter(counter)
	return p.orNil(result, func(failed *ssa.Block) value {
		slice, task, steady := p.Lookup(p.Map(t.slices), p.Spill(p.Const(0)), failed), p.Spill(p.Task()), p.NewScalarBlock(1)
		for range tries {
			number, start := p.Load(slice, sliceNumber, types.WordSize), p.Load(slice, sliceStart, types.WordSize)
			total := p.lookUp(entry{p.Map(t.totals), task}, types.Integer().OrNil(), types.Integer()).word
			count := p.Binary(ssa.OpAdd, total, p.Binary(ssa.OpSub, p.cpuCount(t, failed), start))
			p.JumpIf(p.Binary(ssa.OpEq, p.Load(slice, sliceNumber, types.WordSize), number), steady, count)
		}
		p.Jump(failed)
		p.Start(steady)
		return p.wordValue(types.Integer(), steady.Params[0])
	})
}

// EndSlice credits the current thread, which is leaving the CPU, with its time slice. If the thread
// has no total yet, it gets one if wanted is 1. If dead is 1, its total is deleted.
func (p *Program) EndSlice(t PerfCounter, wanted, dead *ssa.Value) {
	done, first, uncounted := p.NewBlock(), p.NewBlock(), p.NewBlock()
	slice, totals, task := p.Lookup(p.Map(t.slices), p.Spill(p.Const(0)), done), p.Map(t.totals), p.Spill(p.Task())
	p.Store(slice, sliceNumber, types.WordSize, p.Immediate(ssa.OpAdd, p.Load(slice, sliceNumber, types.WordSize), 1))
	count := p.cpuCount(t, uncounted)
	counted := p.Binary(ssa.OpSub, count, p.Load(slice, sliceStart, types.WordSize))
	p.Store(slice, sliceStart, types.WordSize, count)
	p.If(dead, func() {
		p.Delete(totals, task)
		p.Jump(done)
	})
	p.Atomic(ssa.OpAtomicAdd, p.Lookup(totals, task, first), 0, counted)
	p.Jump(done)

	// A CPU that comes back online gets a new event, which counts from 0.
	p.Start(uncounted)
	p.Store(slice, sliceStart, types.WordSize, p.Const(0))
	p.Jump(done)

	p.Start(first)
	p.JumpIf(p.Not(wanted), done)
	p.If(p.Update(totals, task, p.Spill(counted), UpdateNew), func() {
		p.Count(object.Counter{Cause: object.MapUpdates, What: "a counter had no room for a thread, whose counts are then too low", Remedy: "trace fewer threads"})
	})
	p.Start(done)
}
