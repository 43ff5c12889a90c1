package bpf

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
)

// Liveness is measured in points. Each operation has three: where it reads its arguments, where it
// overwrites registers, and where it defines its result.
const (
	usePoint = iota
	clobberPoint
	definePoint
	pointsPerOperation
)

// A variable is a value that needs a location.
type variable struct {
	value  *ssa.Value // nil for a function's argument
	origin use
	uses   []use
	// segments has the points at which it is live, one interval a block.
	segments  []interval
	liveRange interval
	length    int
	// fitsScratch says that the variable may be spilled to scratch memory: it is a scalar, and is
	// live only while that memory is held.
	fitsScratch bool

	// Hints for the allocator. It saves a move if the variable gets one of the wanted registers, or
	// the same register as one of its partners.
	wanted   []asm.Register
	partners []*variable

	place location
}

type use struct {
	block *extent
	point int
}

// An extent is the range of points that a block covers, and its predecessors.
type extent struct {
	interval
	before []*extent

	// The variable last found live here, and the index of its segment.
	visitor *variable
	segment int
}

type livenessAnalysis struct {
	*unit
	*function
	extents map[*ssa.Block]*extent
	block   *extent
	point   int // the first of the current operation
}

// findLiveness creates a function's variables, and finds where each is live.
func findLiveness(u *unit, f *function) error {
	l := livenessAnalysis{unit: u, function: f, extents: make(map[*ssa.Block]*extent, len(f.Blocks))}
	for _, b := range f.Blocks {
		l.extents[b] = &extent{}
		for _, v := range b.Params {
			u.variables[v.ID] = &variable{value: v}
		}
	}
	f.argument = &variable{}
	for i, b := range f.Blocks {
		l.block = l.extents[b]
		l.block.from = l.point
		if i == 0 {
			l.define(f.argument)
		}
		for _, v := range b.Params {
			l.define(u.variables[v.ID])
		}
		l.advance(0)
		for _, v := range b.Values {
			l.operation(v)
		}
		l.exit(b)
		l.block.to = l.point - 1
	}
	segments := 0
	for _, x := range f.variables {
		x.findSegments()
		if segments += len(x.segments); segments > maxSegments {
			return livenessError(f)
		}
	}
	return nil
}

func (l *livenessAnalysis) advance(clobbered registerSet) {
	l.clobbered = append(l.clobbered, 0, clobbered, 0)
	l.point += pointsPerOperation
}

func (l *livenessAnalysis) define(x *variable) {
	x.origin = use{l.block, l.point + definePoint}
	x.fitsScratch = x.value != nil && x.value.Type == ssa.Scalar && l.claimedAt[x.value.ID]
	l.function.variables = append(l.function.variables, x)
}

func (l *livenessAnalysis) use(x *variable, point int, claimed bool) {
	if x != nil {
		x.uses = append(x.uses, use{l.block, l.point + point})
		x.fitsScratch = x.fitsScratch && claimed
	}
}

func (l *livenessAnalysis) operation(v *ssa.Value) {
	point := usePoint
	if v.Op == ssa.OpClaim {
		point = definePoint // it uses its argument after its calls, to count a skip
	}
	for _, arg := range v.Args {
		l.use(l.needs(l.function, arg), point, l.claimedAt[v.ID])
	}
	if v.Op == ssa.OpLoop && l.parent != nil {
		l.use(l.argument, usePoint, false)
		if v.HelperCalls() > 1 { // it must outlive the first call
			l.use(l.argument, definePoint, false)
		}
	}
	if v.Type != ssa.Void {
		x := &variable{value: v}
		l.unit.variables[v.ID] = x
		l.define(x)
		l.hint(x, v)
	}
	switch {
	case v.Op == ssa.OpCompareExchange:
		l.advance(setOf(asm.R0))
	case v.Op == ssa.OpClaim || v.Op == ssa.OpRelease:
		l.advance(claimClobbers)
	case v.Op.Calls():
		l.advance(callerSaved)
	default:
		l.advance(0)
	}
}

func (l *livenessAnalysis) hint(x *variable, v *ssa.Value) {
	switch {
	case v.Op.Calls():
		x.wanted = append(x.wanted, asm.R0)
		args := v.Args
		if v.Op == ssa.OpRetry {
			l.pair(x, args[0])
			args = args[1:]
		}
		for i, arg := range args {
			if y := l.needs(l.function, arg); y != nil && v.Op != ssa.OpCompareExchange {
				y.wanted = append(y.wanted, asm.R1+asm.Register(i))
			}
		}
	case v.Op != ssa.OpLoad:
		l.pair(x, v.Args[0])
		if v.Op.Commutes() {
			l.pair(x, v.Args[1])
		}
	}
}

func (l *livenessAnalysis) pair(x *variable, v *ssa.Value) {
	if y := l.needs(l.function, v); y != nil {
		x.partners, y.partners = append(x.partners, y), append(y.partners, x)
	}
}

func (l *livenessAnalysis) exit(b *ssa.Block) {
	for _, v := range b.Exit.Uses() {
		l.use(l.needs(l.function, v), usePoint, l.claimedAtExit[b])
	}
	for _, edge := range b.Exit.Edges {
		to := l.extents[edge.To]
		to.before = append(to.before, l.block)
		for i, arg := range edge.Args {
			l.pair(l.unit.variables[edge.To.Params[i].ID], arg)
		}
	}
	l.advance(0)
}

// findSegments walks back from each use to the definition.
func (x *variable) findSegments() {
	x.liveRange = interval{x.origin.point, x.origin.point}
	for work := append([]use(nil), x.uses...); len(work) > 0; {
		b, point := work[len(work)-1].block, work[len(work)-1].point
		work = work[:len(work)-1]
		switch {
		case b.visitor == x:
			x.segments[b.segment].to = max(x.segments[b.segment].to, point)
			continue
		case b == x.origin.block:
			x.segments = append(x.segments, interval{x.origin.point, point})
		default:
			x.segments = append(x.segments, interval{b.from, point})
			for _, before := range b.before {
				work = append(work, use{before, before.to})
			}
		}
		b.visitor, b.segment = x, len(x.segments)-1
	}
	for _, s := range x.segments {
		x.liveRange = x.liveRange.join(s)
		x.length += s.to - s.from + 1
	}
}
