package bpf

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/dsl/diag"
)

// A unit is a program, and what one walk over it has found.
type unit struct {
	program   *ssa.Program
	functions []*function // each after the one that holds its loop
	bodies    map[*ssa.Func]*function
	slots     []*slot
	slotOf    map[*ssa.Slot]*slot
	variables []*variable // by the ID of their value

	// Whether scratch memory is held as each value, by ID, and each exit is reached.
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
	at     diag.Span // the loop's
	turns  interval  // the steps of the walk that are inside it

	// argument is the context in the main function. In a loop's body, it points to
	// the header of the main function's stack.
	argument  *variable
	variables []*variable
	// clobbered has the registers that are overwritten at each point.
	clobbered []registerSet
}

// A slot is the uses of an ssa.Slot, and its place.
type slot struct {
	*ssa.Slot
	at          diag.Span
	life        interval  // in steps of the walk
	first, last *function // where its life starts and ends
	// reach is the bytes that the verifier believes a use may touch. It knows masks
	// and not limits, so they may lie outside the slot.
	reach interval

	unclaimed  bool // it is used where no scratch memory is held
	readInLoop bool
	// offStack says that the verifier would refuse or misjudge the slot on the
	// stack: 6.1 checks one turn of a loop, and takes what it saw there for all.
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

type surveyor struct {
	*unit
	step     int
	pointees map[*ssa.Value][]pointee // of the pointers that do not float
	problem  string
}

func survey(p *ssa.Program) (*unit, error) {
	s := surveyor{pointees: map[*ssa.Value][]pointee{}, unit: &unit{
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
		if err := findLives(s.unit, f); err != nil {
			return nil, err
		}
	}
	return s.unit, nil
}

func (s *surveyor) function(f *function, claimedOnEntry bool) {
	s.functions, s.bodies[f.Func] = append(s.functions, f), f
	f.turns.from = s.step + 1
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
	f.turns.to = s.step
}

// value notes what v uses, and returns whether scratch memory is held after it.
func (s *surveyor) value(f *function, v *ssa.Value, claimed bool) bool {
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

func (s *surveyor) edge(f *function, edge ssa.Edge, claimed bool) {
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
func (s *surveyor) use(f *function, v *ssa.Value, at diag.Span, claimed bool) []pointee {
	pointees := s.pointees[v]
	switch v.Op {
	case ssa.OpContext:
		s.loopsUseContext = s.loopsUseContext || f.parent != nil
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

// access notes what v does with t, to which its argument i points.
func (s *surveyor) access(f *function, v *ssa.Value, i int, t pointee) {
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

// sizeAfter returns how many bytes at most a helper takes from its argument i, or
// 0 if that is not known, and whether the number is fixed.
func sizeAfter(call *ssa.Value, i int) (size int, exact bool) {
	if i+1 < len(call.Args) {
		switch next := call.Args[i+1]; {
		case next.Type == ssa.Length:
			return longest(next), false
		case next.Op == ssa.OpConst && (fills(call.Helper) || call.Helper == asm.FnRingbufOutput):
			return int(next.Int), true
		}
	}
	if i == 1 && call.Args[0].Op == ssa.OpMap {
		return call.Args[0].Map.KeySize, true
	}
	return 0, true
}

// longest returns the verifier's bound on a Length.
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

// fills reports whether a helper takes memory and its size, and writes it without reading it.
func fills(helper asm.BuiltinFunc) bool {
	switch helper {
	case asm.FnProbeReadKernel, asm.FnProbeReadUser, asm.FnProbeReadKernelStr, asm.FnProbeReadUserStr,
		asm.FnGetCurrentComm, asm.FnGetNsCurrentPidTgid, asm.FnGetStack:
		return true
	}
	return false
}

// coverLoops makes a slot last for every turn of a loop that it is used both in and outside.
func (sl *slot) coverLoops() {
	used := sl.life
	for f := sl.first; !f.turns.contains(used.to); f = f.parent {
		sl.life.from = f.turns.from
	}
	for f := sl.last; !f.turns.contains(used.from); f = f.parent {
		sl.life.to = f.turns.to
	}
}

// needs returns the variable from which f gets v, or nil if it takes none.
func (u *unit) needs(f *function, v *ssa.Value) *variable {
	if v.Op == ssa.OpContext || v.Op == ssa.OpSlot && f.parent != nil && u.slotOf[v.Slot].unclaimed {
		return f.argument
	}
	return u.variables[v.ID]
}
