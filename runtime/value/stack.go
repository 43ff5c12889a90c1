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
)

// A Frame is an address in code. Its Name is "" if none is known.
type Frame struct {
	Address uint64
	Name    string
	Offset  uint64 // from the start of the function
	Module  string
	IsData  bool // Name is a variable's
	// Foreign says that the frame is from a stack that perf took, and so is not that of a probe.
	Foreign bool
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

// frame names a kernel address. It looks up the byte that lies back bytes before it.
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

// Frames splits a stack into its kernel frames and its user frames, each innermost first.
// It leaves out the frames of the probe itself. Names can name the user frames.
func (c *Codec) Frames(stack capture.Packed) (kernel []Frame, user []object.Frame) {
	for data := range slices.Chunk([]byte(stack.Data), types.WordSize) {
		if word := object.Frame(binary.LittleEndian.Uint64(data)); word.InKernel() {
			// All frames but the first are return addresses. If a call is the last instruction
			// of its function, that is the start of the next function, so look one byte back.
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
	if f.Foreign {
		return false
	}
	// BPF programs and trampolines are listed under the module "bpf", or have no symbols
	// at all. In the second case the lookup may find the last variable of a nearby module.
	if f.Name == "" || f.IsData || f.Module == "bpf" {
		return true
	}
	return slices.ContainsFunc([]string{
		"bpf_get_stack", "__bpf_get_stack", "bpf_trace_run", "__bpf_trace_", "__traceiter_", "bpf_loop", "ftrace_trampoline",
	}, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) })
}

// FrameTexts returns the text of each frame of a stack, innermost first.
func (c *Codec) FrameTexts(stack capture.Packed) []string {
	kernel, user := c.Frames(stack)
	texts := make([]string, 0, len(kernel)+len(user))
	for _, frame := range kernel {
		texts = append(texts, frame.String())
	}
	for _, word := range user {
		texts = append(texts, c.symbolText(word))
	}
	return texts
}
