package bpf

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/dsl/diag"
)

// A unit is a program, together with what the analysis has found out about it.
type unit struct {
	program   *ssa.Program
	functions []*function // a loop's body comes after the function that contains the loop
	bodies    map[*ssa.Func]*function
	slots     []*slot
	slotOf    map[*ssa.Slot]*slot
	variables []*variable // by the ID of their value

	// Whether scratch memory is held on reaching each value, indexed by its ID, and each block's
	// exit.
	claimedAt     []bool
	claimedAtExit map[*ssa.Block]bool
	claims        bool
	// loopsUseContext says that the main function must keep the context in memory.
	loopsUseContext bool
}

// A function is the main function or a loop's body.
type function struct {
	*ssa.Func
	parent *function
	at     diag.Span // the loop's position in the script
	steps  interval  // the steps of the analysis that lie inside the function

	// argument is the context in the main function. In a loop's body, it points to
	// the header of the main function's stack.
	argument  *variable
	variables []*variable
	// dynptr is the offset of the function's struct bpf_dynptr from its frame pointer.
	dynptr     int
	usesDynptr bool
	// clobbered has the registers that are overwritten at each point.
	clobbered []registerSet
}

// A slot records how an ssa.Slot is used, and its location.
type slot struct {
	*ssa.Slot
	at          diag.Span
	life        interval  // in steps of the analysis
	first, last *function // where its life starts and ends
	// reach is the range of bytes that the verifier believes a use may touch. The verifier knows
	// only the mask of an index and not its true limit, so the range may extend beyond the slot.
	reach interval

	unclaimed  bool // it is used where no scratch memory is held
	readInLoop bool
	// offStack says that the slot must be in scratch memory, because the verifier would refuse or
	// misjudge it on the stack. For one, Linux 6.1 checks a single iteration of a loop, and assumes
	// that what it saw there holds for all.
	offStack bool

	place location
}

// An interval includes both of its ends.
type interval struct{ from, to int }

func (i interval) join(other interval) interval {
	return interval{min(i.from, other.from), max(i.to, other.to)}
}

func (i interval) contains(n int) bool { return i.from <= n && n <= i.to }

// A pointee is a slot that a pointer may point into, and the offsets that it may have.
type pointee struct {
	slot    *slot
	offsets interval
}

type analyzer struct {
	*unit
	step     int
	pointees map[*ssa.Value][]pointee // of the pointers that do not float
	problem  string
}

func analyze(p *ssa.Program) (*unit, error) {
	s := analyzer{pointees: map[*ssa.Value][]pointee{}, unit: &unit{
		program: p, bodies: map[*ssa.Func]*function{}, slotOf: map[*ssa.Slot]*slot{},
		variables: make([]*variable, p.NumValues()),
		claimedAt: make([]bool, p.NumValues()), claimedAtExit: map[*ssa.Block]bool{},
	}}
	s.function(&function{Func: p.Main}, false)
	for _, sl := range s.slots {
		sl.coverLoops()
		if sl.unclaimed && sl.offStack {
			s.problem = cmp.Or(s.problem, "a slot that needs scratch memory is used where none is claimed")
		}
	}
	if s.problem != "" {
		return nil, &diag.InternalError{Problem: s.problem, Dump: p.String()}
	}
	for _, f := range s.functions {
		if err := findLiveness(s.unit, f); err != nil {
			return nil, err
		}
	}
	return s.unit, nil
}

func (s *analyzer) function(f *function, claimedOnEntry bool) {
	s.functions, s.bodies[f.Func] = append(s.functions, f), f
	f.steps.from = s.step + 1
	arriving := map[*ssa.Block]bool{f.Blocks[0]: claimedOnEntry}
	for _, b := range f.Blocks {
		claimed := arriving[b]
		for _, v := range b.Params {
			s.claimedAt[v.ID] = claimed
		}
		for _, v := range b.Values {
			claimed = s.value(f, v, claimed)
		}
		s.claimedAtExit[b] = claimed
		if b.Exit.Kind == ssa.Return && f.parent == nil && claimed {
			s.problem = cmp.Or(s.problem, "a path returns with scratch memory claimed")
		}
		s.step++
		for _, edge := range b.Exit.Edges {
			if earlier, ok := arriving[edge.To]; ok && earlier != claimed {
				s.problem = cmp.Or(s.problem, "a path that has claimed scratch memory meets one that has not")
			}
			arriving[edge.To] = claimed
			s.edge(f, edge, claimed)
		}
	}
	f.steps.to = s.step
}

// value notes what v uses, and returns whether scratch memory is held after it.
func (s *analyzer) value(f *function, v *ssa.Value, claimed bool) bool {
	s.step++
	s.claimedAt[v.ID] = claimed
	for i, arg := range v.Args {
		for _, t := range s.use(f, arg, v.At, claimed) {
			s.access(f, v, i, t)
		}
	}
	switch v.Op {
	case ssa.OpLoop:
		s.function(&function{Func: v.Body, parent: f, at: v.At}, claimed)
	case ssa.OpClaim, ssa.OpRelease:
		if f.parent != nil || claimed == (v.Op == ssa.OpClaim) {
			s.problem = cmp.Or(s.problem, "claims and releases of scratch memory do not pair up")
		}
		s.claims = true
		return !claimed
	}
	return claimed
}

func (s *analyzer) edge(f *function, edge ssa.Edge, claimed bool) {
	for i, arg := range edge.Args {
		param := edge.To.Params[i]
		for _, t := range s.use(f, arg, diag.Span{}, claimed) {
			t.slot.offStack = true
			known := s.pointees[param]
			if j := slices.IndexFunc(known, func(other pointee) bool { return other.slot == t.slot }); j >= 0 {
				known[j].offsets = known[j].offsets.join(t.offsets)
			} else {
				s.pointees[param] = append(known, t)
			}
		}
	}
}

// use keeps alive the slots that v may point into, and returns them.
func (s *analyzer) use(f *function, v *ssa.Value, at diag.Span, claimed bool) []pointee {
	pointees := s.pointees[v]
	switch v.Op {
	case ssa.OpContext:
		s.loopsUseContext = s.loopsUseContext || f.parent != nil
	case ssa.OpDynptr:
		f.usesDynptr = true
	case ssa.OpSlot:
		if s.slotOf[v.Slot] == nil {
			made := &slot{Slot: v.Slot, at: at, life: interval{from: s.step}, first: f, reach: interval{0, v.Slot.Size - 1}}
			s.slots, s.slotOf[v.Slot] = append(s.slots, made), made
		}
		pointees = []pointee{{s.slotOf[v.Slot], interval{int(v.Int), int(v.Int)}}}
	}
	for _, t := range pointees {
		t.slot.life.to, t.slot.last = s.step, f
		t.slot.unclaimed = t.slot.unclaimed || !claimed
	}
	return pointees
}

// access records what the operation v does with the slot t, to which its argument i points.
func (s *analyzer) access(f *function, v *ssa.Value, i int, t pointee) {
	sl, n := t.slot, int(v.Int)
	if f.parent != nil {
		sl.readInLoop = true
		sl.offStack = sl.offStack || v.Op != ssa.OpLoad || !s.claimedAt[v.ID]
	}
	touched := t.offsets
	switch v.Op {
	case ssa.OpOffset:
		touched = interval{touched.from + n, touched.to + n}
		s.pointees[v] = append(s.pointees[v], pointee{sl, touched})
	case ssa.OpIndex:
		touched.to += n
		s.pointees[v] = append(s.pointees[v], pointee{sl, touched})
		sl.offStack = true
	case ssa.OpCall, ssa.OpQuery, ssa.OpRetry:
		size, exact := sizeAfter(v, i)
		if size == 0 && touched.from < touched.to {
			size = sl.Size
		}
		touched.to += max(size, 1) - 1
		sl.offStack = sl.offStack || !exact
	default:
		size := max(v.Size, 1)
		touched = interval{touched.from + n, touched.to + n + size - 1}
		sl.offStack = sl.offStack || touched.from%size != 0
	}
	sl.reach = sl.reach.join(touched)
}

// sizeAfter returns the most bytes that a helper accesses through its argument i, or 0 if that is
// not known. It also reports whether the number is a constant.
func sizeAfter(call *ssa.Value, i int) (size int, exact bool) {
	if i+1 < len(call.Args) {
		switch next := call.Args[i+1]; {
		case next.Type == ssa.Length:
			return longest(next), false
		case next.Op == ssa.OpConst && (onlyWrites(call.Helper) || call.Helper == asm.FnRingbufOutput):
			return int(next.Int), true
		}
	}
	if i == 1 && call.Args[0].Op == ssa.OpMap {
		return call.Args[0].Map.KeySize, true
	}
	return 0, true
}

// longest returns the upper bound that the verifier knows for a Length.
func longest(length *ssa.Value) int {
	if length.Op == ssa.OpBound {
		return int(length.Int)
	}
	most, i := 0, slices.Index(length.Block.Params, length)
	for _, b := range length.Block.Func.Blocks {
		for _, edge := range b.Exit.Edges {
			if edge.To == length.Block {
				most = max(most, longest(edge.Args[i]))
			}
		}
	}
	return most
}

// onlyWrites reports whether a helper takes a buffer and its size, and writes the buffer without reading
// it.
func onlyWrites(helper asm.BuiltinFunc) bool {
	switch helper {
	case asm.FnProbeReadKernel, asm.FnProbeReadUser, asm.FnProbeReadKernelStr, asm.FnProbeReadUserStr,
		asm.FnGetCurrentComm, asm.FnGetNsCurrentPidTgid, asm.FnGetStack:
		return true
	}
	return false
}

// coverLoops extends a slot's life over the whole of each loop, if the slot is used both inside and
// outside that loop. It must then survive from one iteration to the next.
func (sl *slot) coverLoops() {
	used := sl.life
	for f := sl.first; !f.steps.contains(used.to); f = f.parent {
		sl.life.from = f.steps.from
	}
	for f := sl.last; !f.steps.contains(used.from); f = f.parent {
		sl.life.to = f.steps.to
	}
}

// needs returns the variable that function f reads to get v, or nil if v can be computed without
// one.
func (u *unit) needs(f *function, v *ssa.Value) *variable {
	if v.Op == ssa.OpContext || v.Op == ssa.OpSlot && f.parent != nil && u.slotOf[v.Slot].unclaimed {
		return f.argument
	}
	return u.variables[v.ID]
}
