package bpf

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"
)

// scratchBase points to the scratch memory, in a program that has some.
const scratchBase = asm.R9

type registerSet uint16

const (
	callerSaved registerSet = 1<<asm.R0 | 1<<asm.R3 | 1<<asm.R4 | 1<<asm.R5
	calleeSaved registerSet = 1<<asm.R6 | 1<<asm.R7 | 1<<asm.R8 | 1<<asm.R9
	// claimClobbers marks an OpClaim or OpRelease. They overwrite the caller-saved registers if the
	// program has scratch memory, and otherwise nothing.
	claimClobbers registerSet = 1 << 15
)

func setOf(r asm.Register) registerSet { return 1 << r }

func (s registerSet) has(r asm.Register) bool { return s&setOf(r) != 0 }

// allocateRegisters assigns registers greedily, starting with the variables that have the most uses
// for the length of their life. It returns the variables that got none.
func allocateRegisters(f *function, withScratch bool) (spilled []*variable) {
	usable := callerSaved | calleeSaved
	busy := slices.Clone(f.clobbered)
	if withScratch {
		usable &^= setOf(scratchBase)
		for i, set := range busy {
			if set == claimClobbers {
				busy[i] = callerSaved
			}
		}
	}
	var order []*variable
	for _, x := range f.variables {
		x.place = location{}
		if len(x.uses) > 0 {
			order = append(order, x)
		}
	}
	slices.SortStableFunc(order, func(x, y *variable) int {
		return cmp.Compare((len(y.uses)+1)*x.length, (len(x.uses)+1)*y.length)
	})
	for _, x := range order {
		free := x.freeAmong(usable, busy)
		if free == 0 {
			spilled = append(spilled, x)
			continue
		}
		r := x.choose(free)
		x.place = inRegister(r)
		for _, s := range x.segments {
			for point := s.from; point <= s.to; point++ {
				busy[point] |= setOf(r)
			}
		}
	}
	return spilled
}

func (x *variable) freeAmong(free registerSet, busy []registerSet) registerSet {
	for _, s := range x.segments {
		for _, set := range busy[s.from : s.to+1] {
			if free &^= set; free == 0 {
				return 0
			}
		}
	}
	return free
}

func (x *variable) choose(free registerSet) asm.Register {
	choices := slices.Clone(x.wanted)
	for _, partner := range x.partners {
		if partner.place.kind == register {
			choices = append(choices, partner.place.base)
		}
	}
	for _, partner := range x.partners {
		choices = append(choices, partner.wanted...)
	}
	// The callee-saved registers come last, since only they can hold a value across a call.
	choices = append(choices, asm.R5, asm.R4, asm.R3, asm.R0, asm.R6, asm.R7, asm.R8, asm.R9)
	return choices[slices.IndexFunc(choices, free.has)]
}
