package probepoint

import (
	"debug/elf"
	"encoding/binary"
	"path"
	"slices"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/wildcard"
)

// A call by a pointer may go anywhere, so IsContained gives up on it. A uretprobe is still harmless
// there if no code in the whole process could notice it, and is exact if the function cannot be
// called inside itself. This file proves both, for programs that are small enough to read whole.

// The limits on what ReadCallGraph reads, in bytes. maxCode is for a program and its libraries
// together, and keeps the delay to some tens of milliseconds.
const (
	maxCode = 512 << 10
	maxData = 32 << 20
)

const (
	// glibcFiles are not read. They unwind or switch a stack only if a program asks them to.
	glibcFiles = `libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1 ld-linux*`
	// unwindsStack, getsNewCode and profilesCalls are more functions that no file may import. Those
	// that get new code can bring in what gtr has not read.
	unwindsStack  = `pthread_exit thrd_exit __pthread_unwind* _Unwind_* *vfork *clone *clone3`
	getsNewCode   = `dlopen dlmopen dlsym dlvsym mmap* *mprotect shmat`
	profilesCalls = `*mcount __fentry__ __cyg_profile_*`
)

// A CallGraph has the calls between the functions of a program, in whose process nothing unwinds or
// switches a stack.
type CallGraph struct {
	nodes []node // by address
	// pointed has the addresses of code that the program can take, and so may call by a pointer.
	pointed []uint64
}

// A node is a function, or the code between two that nothing describes.
type node struct {
	start        uint64
	calls, jumps []uint64
	// callsUnknown is set for a call by a pointer, or into a library that may call back.
	callsUnknown       bool
	readsReturnAddress bool
}

// ReadCallGraph returns a program's call graph. It returns nil if the program or one of its
// libraries may unwind or switch a stack, or if that cannot be ruled out. The libraries are keyed
// by their paths, and must be all that the program loads.
func ReadCallGraph(program *symbol.Binary, libraries map[string]*symbol.Binary) *CallGraph {
	files, found, size := []*symbol.Binary{program}, map[string]bool{}, uint64(0)
	for name, library := range libraries {
		if found[path.Base(name)] = true; !wildcard.MatchesAny(glibcFiles, path.Base(name)) {
			files = append(files, library)
		}
	}
	for _, b := range files {
		for _, section := range codeSections(b) {
			size += section.Size
		}
		lacksLibrary := slices.ContainsFunc(b.Linkage().Needed, func(name string) bool { return !found[path.Base(name)] })
		if size > maxCode || lacksLibrary || importsHazard(b) || b.HasExceptions() || b.HasGo() {
			return nil
		}
	}
	if program.IsLibrary() || slices.ContainsFunc(files[1:], func(library *symbol.Binary) bool { return sweep(library) == nil }) {
		return nil
	}
	g := sweep(program)
	if g == nil || !g.addPointersInData(program) {
		return nil
	}
	// Every program takes the address of main, but only to give it to the C library.
	for _, main := range program.Linked("main") {
		g.pointed = slices.DeleteFunc(g.pointed, func(address uint64) bool { return address == main.Address })
	}
	return g
}

func codeSections(b *symbol.Binary) (code []symbol.Function) {
	for _, section := range b.Headers.Sections {
		if section.Flags&elf.SHF_EXECINSTR != 0 {
			code = append(code, symbol.Function{Address: section.Addr, Size: section.Size})
		}
	}
	return code
}

func importsHazard(b *symbol.Binary) bool {
	for _, slot := range b.Slots() {
		for _, patterns := range []string{breaksUretprobes, leavesStack, unwindsStack, getsNewCode, profilesCalls} {
			if wildcard.MatchesAny(patterns, slot.Symbol) {
				return true
			}
		}
	}
	return false
}

// sweep decodes all of a file's code, including what no symbol covers. It returns nil if some of
// that may switch stacks, or cannot be decoded with certainty.
func sweep(b *symbol.Binary) *CallGraph {
	g := &CallGraph{}
	for _, section := range codeSections(b) {
		instructions, whole := b.Decode(section)
		if !whole {
			return nil
		}
		for len(instructions) > 0 {
			code := firstPart(b, instructions)
			if code == nil || !g.add(b, code) {
				return nil
			}
			instructions = instructions[len(code):]
		}
	}
	if len(g.nodes) == 0 || !slices.IsSortedFunc(g.nodes, func(a, b node) int { return int(a.start - b.start) }) {
		return nil
	}
	return g
}

// firstPart returns the instructions of the first function, or those that come before it. It
// returns nil if the function does not start at an instruction, since the decoding is then wrong.
func firstPart(b *symbol.Binary, instructions []instruction.Instruction) []instruction.Instruction {
	for n, i := range instructions {
		switch f, found := b.Extent(i.Address); {
		case !found:
		case n > 0:
			return instructions[:n]
		case f.Address != i.Address:
			return nil
		default:
			end, _ := instruction.IndexOf(instructions, f.Address+f.Size)
			return instructions[:max(end, 1)]
		}
	}
	return instructions
}

// add adds the node for some code, and reports false if that code may switch stacks.
func (g *CallGraph) add(b *symbol.Binary, code []instruction.Instruction) bool {
	end := code[len(code)-1].End()
	part := symbol.Function{Address: code[0].Address, Size: end - code[0].Address}
	n, tree, search := node{start: part.Address}, callTree{b: b}, exitSearch{b: b, parts: []symbol.Function{part}}
	for _, i := range code {
		// The code at the file's entry point sets up the first stack, before any probed call.
		if i.Uncontained && (b.IsLibrary() || !contains(part, b.Headers.Entry)) {
			return false
		}
		if b.IsCode(i.Pointer) {
			g.pointed = append(g.pointed, i.Pointer)
		}
		n.readsReturnAddress = n.readsReturnAddress || i.Stack.Used && b.MayBeReturnAddress(i.Address, i.Stack.Register, i.Stack.Offset)
		switch {
		case i.Flow == instruction.CallIndirect, i.Flow == instruction.JumpIndirect && !search.staysInside(part, i):
			n.callsUnknown = n.callsUnknown || !tree.isPlainImport(i.Slot)
		case i.Target == 0 || contains(part, i.Target) && i.Flow != instruction.Call:
		default:
			if slot, isStub := search.stubAt(i.Target); isStub {
				n.callsUnknown = n.callsUnknown || !tree.isPlainImport(slot)
			} else if i.Flow == instruction.Call {
				n.calls = append(n.calls, i.Target)
			} else {
				n.jumps = append(n.jumps, i.Target)
			}
		}
	}
	if fallsOff(b, code) {
		n.jumps = append(n.jumps, end)
	}
	g.nodes = append(g.nodes, n)
	return true
}

// addPointersInData adds each aligned word in the file that is the address of a node. That covers
// initialised variables, relocations and exported symbols. It reports false if the file is too large.
func (g *CallGraph) addPointersInData(b *symbol.Binary) bool {
	const wordSize = 8
	var size uint64
	for _, segment := range b.Segments() {
		if size += segment.Size; size > maxData {
			return false
		}
		skipped := min(-segment.Address%wordSize, segment.Size)
		for data := b.Read(segment.Address+skipped, segment.Size-skipped); len(data) >= wordSize; data = data[wordSize:] {
			if word := binary.LittleEndian.Uint64(data); b.IsCode(word) && g.nodeAt(word).start == word {
				g.pointed = append(g.pointed, word)
			}
		}
	}
	return true
}

func (g *CallGraph) nodeAt(address uint64) *node {
	at, found := slices.BinarySearchFunc(g.nodes, address, func(n node, address uint64) int { return int(n.start - address) })
	if !found {
		at = max(at-1, 0)
	}
	return &g.nodes[at]
}

// AllowsUretprobe reports whether a function neither looks at its return address, nor can be called
// while another call of it is under way on the same stack. Each such function adds at most one to
// a thread's pending uretprobes. A nil graph allows none.
func (g *CallGraph) AllowsUretprobe(f symbol.Function) bool {
	if g == nil || g.nodeAt(f.Address).start != f.Address {
		return false
	}
	// The code that f jumps to has the same return address as f.
	sameFrame, _ := g.reach(f, func(n *node) []uint64 { return n.jumps })
	pointed := g.pointed
	_, recurses := g.reach(f, func(n *node) []uint64 {
		targets := slices.Concat(n.calls, n.jumps)
		if n.callsUnknown {
			targets, pointed = append(targets, pointed...), nil // once is enough
		}
		return targets
	})
	return !recurses && !slices.ContainsFunc(sameFrame, func(n *node) bool { return n.readsReturnAddress })
}

// reach returns f's node and all that can be reached from it, and whether any way leads back to
// f's start.
func (g *CallGraph) reach(f symbol.Function, targetsOf func(*node) []uint64) (reached []*node, leadsBack bool) {
	reached = []*node{g.nodeAt(f.Address)}
	seen := map[*node]bool{reached[0]: true}
	for next := 0; next < len(reached); next++ {
		for _, target := range targetsOf(reached[next]) {
			leadsBack = leadsBack || target == f.Address
			if n := g.nodeAt(target); !seen[n] {
				seen[n], reached = true, append(reached, n)
			}
		}
	}
	return reached, leadsBack
}
