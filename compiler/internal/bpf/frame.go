package bpf

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/object"
)

const wordSize = 8

// With loops or scratch memory, the main function's stack starts with a header.
// A loop's body is given its address.
const (
	headerSize    = 2 * wordSize
	headerScratch = 0
	headerContext = wordSize
)

// Scratch memory starts with two words. The spills follow, then the slots.
const (
	scratchLock    = 0
	scratchLaundry = wordSize // what passes through here is unknown to the verifier
	scratchSpills  = 2 * wordSize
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

// A location is the register base, or the memory at offset from it.
type location struct {
	kind   locationKind
	base   asm.Register
	offset int
}

func inRegister(r asm.Register) location { return location{kind: register, base: r} }

func inMemory(base asm.Register, offset int) location { return location{memory, base, offset} }

// A frame is the decisions on a program's memory. The places are in its
// variables and slots.
type frame struct {
	scratchSize int // 0 for none
	// opaque says that what a branch or a bound depends on is hidden from the
	// verifier, which then finds paths equal where they meet.
	opaque bool
}

// planFrame places all variables and slots, with no scratch memory if it can.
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
	// How far each function, with those around it, reaches into the stack and the scratch memory.
	stackEnd, spillsEnd := map[*function]int{}, map[*function]int{nil: scratchSpills}
	slotsStart := scratchSpills
	var stackSlots, scratchSlots []tenant
	for _, sl := range u.slots {
		if t := (tenant{sl.life, sl.Size, &sl.place}); withScratch && !sl.unclaimed {
			scratchSlots = append(scratchSlots, t)
			slotsStart = max(slotsStart, roundUp(-sl.reach.from, wordSize))
		} else {
			stackSlots = append(stackSlots, t)
		}
	}
	for _, fn := range u.functions {
		var onStack, inScratch []tenant
		for _, x := range allocateRegisters(fn, withScratch) {
			if t := (tenant{x.hull, wordSize, &x.place}); withScratch && x.fitsScratch {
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
		depth = packStack(onStack, depth)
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
		o.Shared.ValueSize = max(o.Shared.ValueSize, f.scratchSize)
		return o.Shared
	}
	return &object.Map{
		Name: o.Name + "_tmp", Role: object.Private, Type: object.Array,
		KeySize: 4, ValueSize: f.scratchSize, MaxEntries: o.CPUs * scratchPerCPU,
	}
}

// A tenant needs memory for a time.
type tenant struct {
	life  interval
	size  int
	place *location
}

// packScratch places tenants in scratch memory from start on, and returns where they end.
func packScratch(tenants []tenant, start int) int {
	return pack(tenants, start, func(t tenant, offset int) { *t.place = inMemory(scratchBase, offset) })
}

// packStack places tenants on the stack below depth, and returns the new depth.
func packStack(tenants []tenant, depth int) int {
	return pack(tenants, depth, func(t tenant, offset int) { *t.place = inMemory(asm.RFP, -offset-t.size) })
}

// pack gives each tenant the lowest offset from start that is free for its life.
func pack(tenants []tenant, start int, assign func(t tenant, offset int)) (end int) {
	type lease struct{ offset, end, until int }
	var leases []lease // by offset
	slices.SortStableFunc(tenants, func(a, b tenant) int { return cmp.Compare(a.life.from, b.life.from) })
	end = start
	for _, t := range tenants {
		leases = slices.DeleteFunc(leases, func(l lease) bool { return l.until < t.life.from })
		offset, i := start, 0
		for ; i < len(leases) && leases[i].offset < offset+t.size; i++ {
			offset = leases[i].end
		}
		leases = slices.Insert(leases, i, lease{offset, offset + t.size, t.life.to})
		assign(t, offset)
		end = max(end, offset+t.size)
	}
	return end
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
