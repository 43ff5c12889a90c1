package dispatch

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
)

// accountCounters returns the program that runs at each context switch, and credits the thread that
// leaves with what the counters counted while it ran.
func (b *builder) accountCounters() Program {
	return onRawTracepoint(b.Unit, "sched_switch", func(p *lower.Program) {
		// The fourth argument is the state of the task that leaves.
		const stateArgument, taskDeadBit = 24, 7
		dead, wanted := p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, p.ContextWord(stateArgument), taskDeadBit), 1), p.Const(1)
		if !b.anyFiresOutsideScope() {
			wanted = p.InScope()
		}
		for _, counter := range b.PerfCounters {
			p.EndSlice(counter, wanted, dead)
		}
	})
}

func (b *builder) anyFiresOutsideScope() bool {
	return slices.ContainsFunc(b.probes, func(probe *capture.Probe) bool { return probe.System })
}
