package recording

import (
	"runtime"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/stack/unwind"
)

// registerNumbers are the kernel's numbers for the registers that a walk starts from.
type registerNumbers struct{ ip, sp, fp, bx, link int }

var (
	amd64Registers = registerNumbers{ip: 8, sp: 7, fp: 6, bx: 1, link: 5}
	arm64Registers = registerNumbers{ip: 32, sp: 31, fp: 29, link: 30}
)

// registersOf returns nil for a processor that gtr does not know.
func registersOf(machine string) *registerNumbers {
	if machine == "" { // A recording that was cut does not say.
		machine = runtime.GOARCH
	}
	switch machine {
	case "x86_64", "amd64":
		return &amd64Registers
	case "aarch64", "arm64":
		return &arm64Registers
	}
	return nil
}

// unwind appends the frames in a sample's copy of the user stack, if it has one.
func (f *foreign) unwind(s *perfdata.Sample) {
	numbers := registersOf(f.reader.Run.Machine)
	if numbers == nil {
		if s.Copy.Memory != nil {
			f.endIncomplete("gtr unwinds the stacks of x86-64 and arm64 only")
		}
		return
	}
	register := func(number int) uint64 {
		value, _ := s.Copy.Register(number)
		return value
	}
	ip, recorded := s.Copy.Register(numbers.ip)
	if !recorded || ip == 0 { // The kernel's own workers in a process have no user stack.
		return
	}
	w := unwind.Walk{
		IP: ip, SP: register(numbers.sp), FP: register(numbers.fp), BX: register(numbers.bx), Link: register(numbers.link),
		AMD64: numbers == &amd64Registers, Memory: s.Copy.Memory, Start: register(numbers.sp),
	}
	for more := true; more; {
		word, rule := f.frameOf(s, &w)
		switch {
		case len(f.words) == (maxFrames-1)*types.WordSize:
			f.endIncomplete("they have more than 511 frames")
			return
		case word != 0:
			f.push(word)
		}
		if s.Copy.Is32Bit {
			f.endIncomplete("they are those of 32-bit programs")
			return
		}
		more = w.Step(rule)
	}
	switch {
	case w.PastCopy && len(s.Copy.Memory) > 0:
		f.endIncomplete("perf copied too little of them; --call-graph dwarf,65528 copies the most")
	case w.Broken:
		f.endIncomplete("a caller could not be found")
	}
}

// frameOf returns the frame that a walk has reached, and the rule that leads on from it. The frame
// is 0 if there is no code at its address.
func (f *foreign) frameOf(s *perfdata.Sample, w *unwind.Walk) (object.Frame, object.Rule) {
	const maxRules = 1 << 16
	frame := s.Space.Frame(w.IP)
	if w.Returns { // The call may be the last instruction of its mapping.
		frame.Mapping = s.Space.Frame(w.IP - 1).Mapping
	}
	if frame.Mapping == nil || frame.Mapping.IsData {
		return 0, object.RuleUnknown
	}
	word := f.code.word(s.PID, frame)
	if w.Returns {
		word |= object.FrameReturns
	}
	rule := f.rules.Get(word)
	if rule == 0 {
		if f.rules.Len() == maxRules {
			f.rules.Clear()
		}
		rule = f.Space.Rule(word)
		f.rules.Set(word, rule)
	}
	// A signal handler returns to the start of a function that never called it.
	if rule == object.RuleSignal {
		word &^= object.FrameReturns
	}
	return word, rule
}
