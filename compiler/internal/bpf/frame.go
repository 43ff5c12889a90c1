package bpf

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/object"
)

const (
	wordSize   = 8
	dynptrSize = 16
)

// In a program with loops or scratch memory, the main function's stack starts with a header that
// holds the addresses of the scratch memory and the context. A loop's body gets the header's
// address as its argument.
const (
	headerSize    = 2 * wordSize
	headerScratch = 0
	headerContext = wordSize
)

// Scratch memory starts with two special words. The spilled variables follow, and then the slots.
const (
	scratchLock   = 0
	scratchOpaque = wordSize // the verifier knows nothing about a value that was stored here and loaded back
	scratchSpills = 2 * wordSize
	// scratchPerCPU is how many firings of one program may interrupt each other on a CPU.
	scratchPerCPU = 4
	cacheLine     = 64
)

type locationKind uint8

const (
	nowhere locationKind = iota
	register
	memory
)

// A location is either the register base, or the memory at offset from that register.
type location struct {
	kind   locationKind
	base   asm.Register
	offset int
}

func inRegister(r asm.Register) location { return location{kind: register, base: r} }

func inMemory(base asm.Register, offset int) location { return location{memory, base, offset} }

// A frame has the decisions about a program's memory as a whole. The individual locations are
// recorded in the variables and slots.
type frame struct {
	scratchSize int // 0 for none
	// opaque says that the values which branches and bounds depend on are hidden from the verifier.
	// It then finds paths equal where they meet, and need not follow each one to the end.
	opaque bool
}

// planFrame gives a location to every variable and slot. It uses scratch memory only if it must.
func planFrame(u *unit) (frame, error) {
	f := frame{opaque: u.claims && hasManyPaths(u.program)}
	if !f.opaque && !slices.ContainsFunc(u.slots, func(sl *slot) bool { return sl.offStack || sl.readInLoop }) {
		if err := f.place(u, false); err == nil || !u.claims {
			return f, err
		}
	}
	if err := f.place(u, true); err != nil {
		return f, err
	}
	return f, checkScratch(u, f.scratchSize)
}

func (f *frame) place(u *unit, withScratch bool) error {
	// How much of the stack and of the scratch memory each function uses, together with the
	// functions that enclose it.
	stackEnd, spillsEnd := map[*function]int{}, map[*function]int{nil: scratchSpills}
	slotsStart := scratchSpills
	var stackSlots, scratchSlots []allocation
	for _, sl := range u.slots {
		if t := (allocation{sl.life, sl.Size, &sl.place}); withScratch && !sl.unclaimed {
			scratchSlots = append(scratchSlots, t)
			slotsStart = max(slotsStart, roundUp(-sl.reach.from, wordSize))
		} else {
			stackSlots = append(stackSlots, t)
		}
	}
	for _, fn := range u.functions {
		var onStack, inScratch []allocation
		for _, x := range allocateRegisters(fn, withScratch) {
			if t := (allocation{x.liveRange, wordSize, &x.place}); withScratch && x.fitsScratch {
				inScratch = append(inScratch, t)
			} else {
				onStack = append(onStack, t)
			}
		}
		spillsEnd[fn] = packScratch(inScratch, spillsEnd[fn.parent])
		slotsStart = max(slotsStart, spillsEnd[fn])

		depth := 0
		if fn.parent == nil {
			if withScratch || len(u.functions) > 1 {
				depth = headerSize
			}
			depth = packStack(stackSlots, depth)
		}
		if depth = packStack(onStack, depth); fn.usesDynptr {
			depth += dynptrSize
			fn.dynptr = -depth
		}
		stackEnd[fn] = stackEnd[fn.parent] + roundUp(max(depth, 1), frameAlignment)
		if stackEnd[fn] > maxStack {
			return stackError(fn)
		}
	}
	if withScratch {
		size := packScratch(scratchSlots, slotsStart)
		for _, sl := range u.slots {
			if sl.place.base == scratchBase {
				size = max(size, sl.place.offset+sl.reach.to+1)
			}
		}
		f.scratchSize = roundUp(size, cacheLine)
	}
	return nil
}

func (f *frame) scratchMap(o Options) *object.Map {
	if f.scratchSize == 0 {
		return nil
	}
	if o.Shared != nil {
		return o.Shared
	}
	return &object.Map{
		Name: o.Name + "_tmp", Role: object.Private, Type: object.Array,
		KeySize: 4, ValueSize: f.scratchSize, MaxEntries: o.CPUs * scratchPerCPU,
	}
}

// An allocation is a variable or slot that needs size bytes of memory during an interval.
type allocation struct {
	life  interval
	size  int
	place *location
}

// packScratch places allocations in scratch memory from start on, and returns where they end.
func packScratch(allocations []allocation, start int) int {
	return pack(allocations, start, func(t allocation, offset int) { *t.place = inMemory(scratchBase, offset) })
}

// packStack places allocations on the stack below depth, and returns the new depth.
func packStack(allocations []allocation, depth int) int {
	return pack(allocations, depth, func(t allocation, offset int) { *t.place = inMemory(asm.RFP, -offset-t.size) })
}

// pack gives each allocation the lowest offset from start that is free for its whole life.
func pack(allocations []allocation, start int, assign func(t allocation, offset int)) (end int) {
	type reservation struct{ offset, end, until int }
	var reservations []reservation // by offset
	slices.SortStableFunc(allocations, func(a, b allocation) int { return cmp.Compare(a.life.from, b.life.from) })
	end = start
	for _, t := range allocations {
		reservations = slices.DeleteFunc(reservations, func(l reservation) bool { return l.until < t.life.from })
		offset, i := start, 0
		for ; i < len(reservations) && reservations[i].offset < offset+t.size; i++ {
			offset = reservations[i].end
		}
		reservations = slices.Insert(reservations, i, reservation{offset, offset + t.size, t.life.to})
		assign(t, offset)
		end = max(end, offset+t.size)
	}
	return end
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
