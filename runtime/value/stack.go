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

// A frameText is a frame as it is shown.
type frameText struct {
	text string
	// inlined has the calls that a language runtime has inlined there, innermost first.
	inlined                         []string
	isMachinery, interrupts, hidden bool
}

// frameTexts remembers the texts of frames, since a few of them make up most stacks. The first
// map has the kernel's return addresses, which are named by the byte before them.
type frameTexts struct{ returns, others map[object.Frame]frameText }

func (c *Codec) textOf(word object.Frame, back uint64) frameText {
	const maxTexts = 1 << 16
	cache := &c.texts.others
	if back != 0 {
		cache = &c.texts.returns
	}
	shown, known := (*cache)[word]
	if known {
		return shown
	}
	if word.InKernel() {
		frame := c.frame(uint64(word), back)
		shown = frameText{text: safetext.Line(frame.String()), isMachinery: isProbeMachinery(frame), interrupts: isInterruptEntry(frame)}
	} else {
		frame := c.Names.Lookup(word)
		if shown.text = safetext.Line(frame.String()); frame.Provisional {
			return shown
		}
		if shown.hidden = frame.Hidden; frame.Language != "" {
			calls := c.Names.Source(word)
			for _, call := range calls[:len(calls)-1] {
				shown.inlined = append(shown.inlined, safetext.Line(call.String()))
			}
		}
	}
	if *cache == nil || len(*cache) == maxTexts {
		*cache = map[object.Frame]frameText{}
	}
	(*cache)[word] = shown
	return shown
}

func (c *Codec) symbolText(word object.Frame) string { return c.textOf(word, 0).text }

// Frames splits a stack into its kernel frames and its user frames, each innermost first.
// It leaves out the frames of the probe itself, and hidden ones. Names can name the user frames.
func (c *Codec) Frames(stack capture.Packed) (kernel []Frame, user []object.Frame) {
	for data := range slices.Chunk([]byte(stack.Data), types.WordSize) {
		if word := object.Frame(binary.LittleEndian.Uint64(data)); word.InKernel() {
			back := uint64(0)
			if len(kernel) > 0 && !isInterruptEntry(kernel[len(kernel)-1]) {
				back = 1
			}
			kernel = append(kernel, c.frame(uint64(word), back))
		} else if !word.Code().IsFunction() || !c.textOf(word, 0).hidden {
			user = append(user, word)
		}
	}
	if first := slices.IndexFunc(kernel, func(f Frame) bool { return !isProbeMachinery(f) }); first > 0 {
		kernel = kernel[first:]
	}
	return kernel, user
}

// isInterruptEntry reports whether the frame after this one is an instruction that was interrupted.
// All other frames but a stack's first are return addresses. If a call is the last instruction of
// its function, that is the start of the next function, so those are named by the byte before them.
func isInterruptEntry(f Frame) bool {
	return slices.ContainsFunc([]string{"asm_sysvec_", "asm_exc_", "asm_common_interrupt", "el1h_64_"}, func(prefix string) bool {
		return strings.HasPrefix(f.Name, prefix) && !strings.HasSuffix(f.Name, "_handler")
	})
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
	return c.appendTexts(make([]string, 0, len(stack.Data)/types.WordSize), []byte(stack.Data))
}

// appendTexts leaves out the same frames as Frames. A stack's kernel frames come before its user frames.
func (c *Codec) appendTexts(texts []string, words []byte) []string {
	start, first, returns := len(texts), -1, false
	for i := 0; len(words) >= types.WordSize; i, words = i+1, words[types.WordSize:] {
		word, back := object.Frame(binary.LittleEndian.Uint64(words)), uint64(0)
		if word.InKernel() && returns {
			back = 1
		}
		shown := c.textOf(word, back)
		if shown.hidden {
			continue
		}
		returns = !shown.interrupts
		if texts = append(append(texts, shown.inlined...), shown.text); first < 0 && word.InKernel() && !shown.isMachinery {
			first = i
		}
	}
	return slices.Delete(texts, start, start+max(first, 0))
}

// AppendFrames appends each frame of a field that is a stack, on an indented line of its own.
func (c *Codec) AppendFrames(dst []byte, field *Plan, memory []byte) []byte {
	if d := field.In(memory); d.Tag() == types.TagPayload {
		words, _ := d.Buffer()
		var usual [64]string
		for _, text := range c.appendTexts(usual[:0], words) {
			dst = append(append(dst, "\n    "...), text...)
		}
	}
	return dst
}

// AppendSymbol appends " name=value" for a field that is a symbol. It is AppendField, but quicker.
func (c *Codec) AppendSymbol(dst []byte, field *Plan, memory []byte) []byte {
	dst = append(append(append(dst, ' '), field.Key.Name...), '=')
	return append(dst, c.symbolText(object.Frame(field.In(memory).Word()))...)
}
