package probepoint

import (
	"errors"
	"slices"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/scan"
)

// A Loop has the jumps by which a running call returns to its function's entry, where a probe
// would mistake it for a new call.
type Loop struct {
	// Jumps are the instructions that may go back to the entry. If one of them is not taken,
	// the call reaches either another of the Jumps or one of the Exits before it ends.
	Jumps, Exits []uint64
}

// FindLoop finds the jumps back to entry, which is what Entry returned for the function. The
// Loop has no Jumps if there are none. An error says why a loop that exists cannot be probed.
func FindLoop(b *symbol.Binary, f symbol.Function, entry uint64) (Loop, error) {
	// Most functions start by making a frame, and need not be decoded. If such a function
	// releases its frame and jumps to its own start, that is a tail call, which counts as a
	// new call.
	if code := peek(b, entry); len(code) > 1 && code[0].Flow == instruction.Next && b.HasFrame(code[1].Address) {
		return Loop{}, nil
	}
	if f.Size == 0 {
		f, _ = b.Extent(f.Address)
	}
	first := f.Address
	if b.IsGo(entry) {
		first = pastStackCheck(b, f)
	}
	return findJumps(b, f, first, entry)
}

// FindBypasses is FindLoop for a probe that Probeable moved from address to probed. It finds
// the jumps that reach the probe without passing address, such as those of a loop that starts
// after padding.
func FindBypasses(b *symbol.Binary, address, probed uint64) (Loop, error) {
	if address == probed {
		return Loop{}, nil
	}
	f, _ := b.Extent(address)
	return findJumps(b, f, address+1, probed)
}

func findJumps(b *symbol.Binary, f symbol.Function, first, entry uint64) (Loop, error) {
	s := loopSearch{b: b, first: first, entry: entry, parts: []symbol.Function{f}}
	var err error
	for i := 0; i < len(s.parts) && err == nil; i++ { // a visit may add parts
		err = s.visit(s.parts[i])
	}
	if err != nil {
		return Loop{}, err
	}
	s.Exits = slices.DeleteFunc(s.Exits, func(exit uint64) bool { return slices.Contains(s.Jumps, exit) })
	slices.Sort(s.Exits)
	s.Exits = slices.Compact(s.Exits)
	return s.Loop, nil
}

type loopSearch struct {
	Loop
	b *symbol.Binary
	// Every instruction from first on leads straight to entry.
	first, entry uint64
	parts        []symbol.Function
}

func (s *loopSearch) leadsToEntry(address uint64) bool {
	return s.first <= address && address <= s.entry
}

func (s *loopSearch) visit(part symbol.Function) error {
	instructions, _ := s.b.Decode(part)
	for at, i := range instructions {
		var exits []uint64
		switch isDirect := i.Flow == instruction.Jump || i.Flow == instruction.Branch; {
		case isDirect && s.leadsToEntry(i.Target):
			if i.Flow == instruction.Branch {
				exits = []uint64{i.End()}
			}
		case isDirect && !contains(part, i.Target):
			// Only the function's cold parts are searched. A jump to the entry from any other
			// function is a tail call.
			if other, _ := s.b.Extent(i.Target); isCold(s.b, other) && !slices.Contains(s.parts, other) {
				s.parts = append(s.parts, other)
			}
			continue
		case i.Flow == instruction.JumpIndirect && (i.Computed || i.Table != 0) && !s.b.HasFrame(i.Address) && s.hasTableToEntry(part, instructions):
			// The length of the jump table is unknown, and so are its other targets. Every
			// exit of the function must therefore count.
			all := findExits(s.b, s.parts[0])
			exits = all.Returns
			for _, d := range all.TailCalls {
				exits = append(exits, d.Address)
			}
		default:
			continue
		}
		if !isAllCode(part, instructions) {
			return errors.New("gtr cannot decode all of it")
		}
		if i.Refused || s.b.Arch.Name == "arm64" && isAmidExclusives(instructions, at) {
			return errors.New("the jump back takes no probe")
		}
		s.Jumps = append(s.Jumps, i.Address)
		for _, exit := range exits {
			probed, err := Probeable(s.b, exit)
			if err != nil {
				return errors.New("the instruction after the loop takes no probe")
			}
			s.Exits = append(s.Exits, probed)
		}
	}
	return nil
}

// isAmidExclusives reports whether an arm64 instruction may lie between an exclusive load and
// its store. A trap there clears the exclusive monitor, so the store would fail and be retried
// for ever.
func isAmidExclusives(instructions []instruction.Instruction, at int) bool {
	const reach = 16
	isExclusive := func(i instruction.Instruction) bool { return i.Refused && i.Flow == instruction.Next }
	return slices.ContainsFunc(instructions[max(at-reach, 0):at], isExclusive) &&
		slices.ContainsFunc(instructions[at:min(at+reach, len(instructions))], isExclusive)
}

// hasTableToEntry reports whether a case of a switch may jump to the entry. It reads
// everything that the code points to as a jump table, in each format that compilers use. A
// false positive only costs extra probes.
func (s *loopSearch) hasTableToEntry(part symbol.Function, instructions []instruction.Instruction) bool {
	var tables, labels []uint64
	for _, i := range instructions {
		switch {
		case i.Table != 0 && s.tableLeadsToEntry(part, i.Table, tableForm{size: 8, scale: 1}):
			return true
		case contains(part, i.Pointer):
			labels = append(labels, i.Pointer)
		case i.Pointer != 0:
			tables = append(tables, i.Pointer)
		}
	}
	return slices.ContainsFunc(tables, func(table uint64) bool {
		forms := []tableForm{{base: table, size: 4, scale: 1, signed: true}}
		for _, label := range labels { // on arm64, entries count instructions from a label
			for _, size := range []uint64{1, 2, 4} {
				forms = append(forms, tableForm{label, size, 4, true}, tableForm{label, size, 4, false})
			}
		}
		return slices.ContainsFunc(forms, func(form tableForm) bool { return s.tableLeadsToEntry(part, table, form) })
	})
}

// A tableForm is a format of jump table. Each entry is a number of size bytes, and stands for
// the address base + scale*number.
type tableForm struct {
	base, size, scale uint64
	signed            bool
}

func (s *loopSearch) tableLeadsToEntry(part symbol.Function, table uint64, form tableForm) bool {
	const maxCases = 1024
	for c := (scan.Cursor{Rest: s.b.Read(table, maxCases*form.size)}); uint64(len(c.Rest)) >= form.size; {
		number := c.Fixed(form.size)
		if form.signed {
			number = uint64(scan.SignExtend(number, 8*form.size))
		}
		to := form.base + form.scale*number
		if s.leadsToEntry(to) {
			return true
		}
		if !contains(part, to) {
			if other, _ := s.b.Extent(to); !isCold(s.b, other) {
				break
			}
		}
	}
	return false
}

// MayRepeat reports whether the code of an inlined call, which is in ranges, jumps back to its
// own first instruction. Such a jump may belong to a loop inside the call or to a loop around
// it, and DWARF does not say which.
func MayRepeat(b *symbol.Binary, start uint64, ranges [][2]uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool {
		return isLoopHead(b, symbol.Function{Address: r[0], Size: r[1] - r[0]}, start)
	})
}
