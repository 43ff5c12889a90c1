package bpf

import (
	"math/big"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
)

// unwrittenWords returns the offsets of the stack words of which some path reads a byte before
// writing it. Linux 6.1 refuses such a read, so these words are zeroed at the start.
func unwrittenWords(u *unit) []int {
	// Bit n of a set is the byte at n-maxStack from the frame pointer.
	arriving := map[*ssa.Block]*big.Int{u.program.Main.Blocks[0]: {}}
	unwritten := new(big.Int)
	for _, b := range u.program.Main.Blocks {
		written := arriving[b]
		visit := func(v *ssa.Value) {
			reads, writes := stackAccesses(u, v)
			unwritten.Or(unwritten, reads.AndNot(reads, written))
			written.Or(written, writes)
		}
		for _, v := range b.Values {
			visit(v)
			if v.Op == ssa.OpLoop {
				v.Body.Walk(visit, nil) // it only reads the stack
			}
		}
		for _, edge := range b.Exit.Edges {
			if other := arriving[edge.To]; other != nil {
				other.And(other, written)
			} else {
				arriving[edge.To] = new(big.Int).Set(written)
			}
		}
	}
	var offsets []int
	for n := 0; n < maxStack; n += wordSize {
		if word := byteSet(n, wordSize); word.And(word, unwritten).Sign() != 0 {
			offsets = append(offsets, n-maxStack)
		}
	}
	return offsets
}

func stackAccesses(u *unit, v *ssa.Value) (reads, writes *big.Int) {
	reads, writes = new(big.Int), new(big.Int)
	for i, arg := range v.Args {
		if arg.Op != ssa.OpSlot || u.slotOf[arg.Slot].place.base != asm.RFP {
			continue
		}
		start := maxStack + u.slotOf[arg.Slot].place.offset + int(arg.Int)
		switch v.Op {
		case ssa.OpAddress:
		case ssa.OpStore:
			writes = byteSet(start+int(v.Int), v.Size)
		case ssa.OpCall, ssa.OpQuery, ssa.OpRetry:
			size, _ := sizeAfter(v, i)
			switch {
			case size == 0:
				reads.Or(reads, byteSet(start, arg.Slot.Size-int(arg.Int)))
			case !onlyWrites(v.Helper):
				reads.Or(reads, byteSet(start, size))
			case v.Op != ssa.OpRetry:
				writes = byteSet(start, size)
			}
		default:
			reads = byteSet(start+int(v.Int), v.Size)
		}
	}
	return reads, writes
}

func byteSet(start, size int) *big.Int {
	one := big.NewInt(1)
	set := new(big.Int).Lsh(one, uint(size))
	return set.Lsh(set.Sub(set, one), uint(start))
}
