package bpf_test

import (
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/internal/ssa/ssatest"
)

func TestAFiringTakesScratchThatNoOtherHolds(t *testing.T) {
	build := claimed(func(s script) { s.hold(12, 4096) })
	code, l := agree(t, build)
	w, scratch := l.world(1), open(t, l.scratch)
	held := make([]byte, code.Scratch.ValueSize)
	for i := range held {
		held[i] = 0xaa
	}
	binary.LittleEndian.PutUint64(held, 1) // the lock
	for piece := range 4 {
		for i := piece; i < code.Scratch.MaxEntries; i += 4 {
			must(t, scratch.Put(uint32(i), held))
		}
		want := ssatest.Interpret(build(ssatest.NewMaps()), w)
		if piece == 3 {
			want = ssatest.Outcome{Result: skipped, Hash: want.Hash}
			binary.LittleEndian.PutUint64(want.Output[ssatest.OutputSize-8:], 1)
		}
		if got := l.run(t, w); !reflect.DeepEqual(got, want) {
			t.Errorf("with %d pieces held:\n got %x\nwant %x", piece+1, got, want)
		}
	}
	for i := range uint32(code.Scratch.MaxEntries) {
		if value, err := scratch.LookupBytes(i); err != nil || !reflect.DeepEqual(value, held) {
			t.Errorf("piece %d was changed while another firing held it (%v)", i, err)
		}
	}
}

func TestSlotsThatAreNotLiveTogetherShareMemory(t *testing.T) {
	code, _ := agree(t, claimed(func(s script) { s.repeat(100, func(int) { s.hold(2, 4096) }) }))
	if size := code.Scratch.ValueSize; size > 2*4096+512 {
		t.Errorf("two strings at a time take %d bytes", size)
	}
}

func TestASlotKeepsItsValueFromTurnToTurn(t *testing.T) {
	agree(t, claimed(func(s script) {
		total := s.Spill(s.input(0))
		s.Loop(s.Const(5), func(iteration *ssa.Value) {
			s.output(s.Load(total, 0, 8))
			s.Store(total, 0, 8, iteration)
			s.hold(1, 8) // after the last use of total in the program's text
		})
	}))
}

func TestACheapProbeIsTight(t *testing.T) {
	code, _ := agree(t, claimed(func(s script) {
		missing := s.NewBlock()
		s.JumpIf(s.Immediate(ssa.OpNe, s.input(1), 3), missing)
		key := s.Spill(s.Immediate(ssa.OpShr, s.Query(asm.FnGetCurrentUidGid), 32))
		s.Atomic(ssa.OpAtomicAdd, s.Lookup(s.Map(s.maps.Hash), key, missing), 0, s.Const(1))
		s.Start(missing)
	}))
	// As by hand: 3 to filter, 3 for the key, 5 to look it up, 2 to count and 2 to return.
	if code.Scratch != nil || len(code.Instructions) > 15 {
		t.Errorf("scratch %v, and %d instructions:\n%v", code.Scratch, len(code.Instructions), code.Instructions)
	}
}

func BenchmarkAssemble(b *testing.B) {
	for b.Loop() {
		mustAssemble(b, claimed(func(s script) { s.sums(1000); s.fields(100) })(ssatest.NewMaps()))
	}
}
