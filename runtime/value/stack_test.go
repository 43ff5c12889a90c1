package value

import (
	"encoding/binary"
	"slices"
	"testing"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/stack/addrspace"
)

const kernelStart = 0xffffffff81000000

// listedNames has kernel functions of 256 bytes each. Its user frames get their name at the second lookup.
type listedNames struct {
	Names
	functions []string
	lookups   *int
}

func (n listedNames) Kernel(address uint64) Frame {
	return Frame{Name: n.functions[(address-kernelStart)>>8], Offset: address & 0xff}
}

func (n listedNames) Lookup(object.Frame) addrspace.Frame {
	if *n.lookups++; *n.lookups == 1 {
		return addrspace.Frame{Module: "program", Provisional: true}
	}
	return addrspace.Frame{Name: "main"}
}

func stackOf(words ...uint64) capture.Packed {
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	return capture.Packed{Kind: types.Stack, Data: string(data)}
}

func TestAnInterruptedFrameIsNoReturnAddress(t *testing.T) {
	c := NewCodec(listedNames{functions: []string{"bpf_trace_run2", "asm_sysvec_apic_timer_interrupt", "before", "interrupted"}})
	stack := stackOf(kernelStart+0x010, kernelStart+0x11a, kernelStart+0x300, kernelStart+0x300)
	want := []string{"asm_sysvec_apic_timer_interrupt+0x1a", "interrupted", "before+0x100"}
	kernel, _ := c.Frames(stack)
	if got := c.FrameTexts(stack); !slices.Equal(got, want) || !slices.EqualFunc(kernel, want, func(f Frame, text string) bool { return f.String() == text }) {
		t.Errorf("got %q and %v", got, kernel)
	}
}

func TestOnlyFinalNamesAreRemembered(t *testing.T) {
	names := listedNames{lookups: new(int)}
	got := NewCodec(names).FrameTexts(stackOf(5, 5, 5))
	if !slices.Equal(got, []string{"program+0x0", "main", "main"}) || *names.lookups != 2 {
		t.Errorf("got %q after %d lookups", got, *names.lookups)
	}
}
