package value

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/stack/addrspace"
)

// A Frame is an address in code. Its Name is "" if none is known.
type Frame struct {
	Address uint64
	Name    string
	Offset  uint64 // from the start of the function
	Module  string
	IsData  bool // Name is a variable's
}

// Names tells what is at the places in stacks and symbols.
type Names interface {
	Kernel(address uint64) Frame
	// Lookup and Source are for user frames, as a space.Space has them.
	Lookup(word object.Frame) addrspace.Frame
	Source(word object.Frame) []addrspace.Frame
}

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
	frame := c.Names.Kernel(address - back)
	frame.Address, frame.Offset = address, frame.Offset+back
	return frame
}

func (c *Codec) symbolText(word object.Frame) string {
	if word.InKernel() {
		return c.frame(uint64(word), 0).String()
	}
	return safetext.Line(c.Names.Lookup(word).String())
}

// Frames returns a stack's frames, innermost first: the kernel's, without those
// of the probe itself, and then the user's, which Names can name.
func (c *Codec) Frames(stack capture.Packed) (kernel []Frame, user []object.Frame) {
	for data := range slices.Chunk([]byte(stack.Data), types.WordSize) {
		if word := object.Frame(binary.LittleEndian.Uint64(data)); word.InKernel() {
			// A call that ends its function returns to the start of the next one.
			kernel = append(kernel, c.frame(uint64(word), min(uint64(len(kernel)), 1)))
		} else {
			user = append(user, word)
		}
	}
	if first := slices.IndexFunc(kernel, func(f Frame) bool { return !isProbeMachinery(f) }); first > 0 {
		kernel = kernel[first:]
	}
	return kernel, user
}

func isProbeMachinery(f Frame) bool {
	// Programs and trampolines are the module "bpf", or have no symbols at all. Then
	// they may seem part of the last variable of a module that lies before them.
	if f.Name == "" || f.IsData || f.Module == "bpf" {
		return true
	}
	return slices.ContainsFunc([]string{
		"bpf_get_stack", "__bpf_get_stack", "bpf_trace_run", "__bpf_trace_", "__traceiter_", "bpf_loop", "ftrace_trampoline",
	}, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) })
}

// appendStack writes a frame a line, with no newline after the last.
func (c *Codec) appendStack(dst []byte, stack capture.Packed) []byte {
	kernel, user := c.Frames(stack)
	lines := make([]string, 0, len(kernel)+len(user))
	for _, frame := range kernel {
		lines = append(lines, frame.String())
	}
	for _, word := range user {
		lines = append(lines, c.symbolText(word))
	}
	return append(dst, strings.Join(lines, "\n")...)
}
