package datum

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// A Frame is an address in code. Its Name is "" if none is known.
type Frame struct {
	Address uint64
	Name    string
	Offset  uint64 // from the start of the function
	Module  string
}

// A SymbolLookup names a kernel address.
type SymbolLookup func(address uint64) Frame

func (f Frame) String() string {
	switch {
	case f.Name == "":
		return fmt.Sprintf("%#x", f.Address)
	case f.Offset == 0:
		return f.Name
	}
	return fmt.Sprintf("%s+%#x", f.Name, f.Offset)
}

// frame names an address by the function that holds the byte back before it.
func (c *Codec) frame(address, back uint64) Frame {
	frame := c.lookup(address - back)
	frame.Address, frame.Offset = address, frame.Offset+back
	return frame
}

// Frames returns a stack's frames, innermost first, without those of the probe itself.
func (c *Codec) Frames(stack capture.Packed) []Frame {
	var frames []Frame
	for word := range slices.Chunk([]byte(stack.Data), types.WordSize) {
		// A call that ends its function returns to the start of the next one.
		frames = append(frames, c.frame(binary.LittleEndian.Uint64(word), min(uint64(len(frames)), 1)))
	}
	if first := slices.IndexFunc(frames, func(f Frame) bool { return !isProbeMachinery(f) }); first > 0 {
		return frames[first:]
	}
	return frames
}

func isProbeMachinery(f Frame) bool {
	// Programs and trampolines are the module "bpf", or have no symbols at all.
	if f.Name == "" || f.Module == "bpf" {
		return true
	}
	return slices.ContainsFunc([]string{
		"bpf_get_stack", "__bpf_get_stack", "bpf_trace_run", "__bpf_trace_", "__traceiter_", "bpf_loop",
	}, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) })
}

// appendStack writes a frame a line, with no newline after the last.
func (c *Codec) appendStack(dst []byte, stack capture.Packed) []byte {
	for i, frame := range c.Frames(stack) {
		if i > 0 {
			dst = append(dst, '\n')
		}
		dst = append(dst, frame.String()...)
	}
	return dst
}
