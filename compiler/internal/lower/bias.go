package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A file's load bias is what must be added to its own addresses to get those in a process. A probe
// finds it by looking through the process's mappings for the file's code. That needs nothing from the
// process's own memory, whose pages may not be there, nor from its dynamic linker.
//
// The search starts at the address where it ended last time, which a table of hints remembers, so
// it usually takes one step. A hint is only ever a place to start, and needs no lock. A negative
// hint says that the process had no such mapping, and is a hash of what would change if it got one.

const (
	hintBits = 12
	// maxSearchSteps allows for the kernel's usual limit on mappings, each with a gap beside it, in
	// a tree of four levels.
	maxSearchSteps = 65536 * 2 * 4
)

// loadBias returns a file's load bias in the current process, or nil if the process does not have it.
func (p *Program) loadBias(t types.Type, file *target.Image) value {
	done := p.NewScalarBlock(2)
	p.JumpIf(p.Not(p.mm()), done, p.Const(0), p.Const(0))
	hints := p.mapFor(mapKey{role: object.Private, contents: "hints"}, func() *object.Map { return oneValue("hints", types.WordSize<<hintBits) })
	key := p.Mix(p.mm(), p.Const(int64(file.Inode)))
	hint := func() *ssa.Value {
		return p.IndexWords(p.Global(hints, 0), p.Immediate(ssa.OpShr, key, 64-hintBits), 1<<hintBits-1)
	}
	absent := func() *ssa.Value {
		state := append(addressSpace{Program: p}.identity(), p.memoryInteger("map_count"), p.memoryInteger("exec_vm"))
		return p.Immediate(ssa.OpOr, p.Mix(key, state...), -1<<63)
	}
	start := p.Load(hint(), 0, types.WordSize)
	p.If(p.sign(start), func() { p.JumpIf(p.Binary(ssa.OpEq, start, absent()), done, p.Const(0), p.Const(0)) })

	found, bias := p.searchMappings(file, p.notNegative(start))
	p.If(p.Not(found), func() {
		p.Store(hint(), 0, types.WordSize, absent())
		p.Jump(done, p.Const(0), p.Const(0))
	})
	// Writing only what has changed lets all CPUs keep the table in their caches.
	p.If(p.Binary(ssa.OpNe, found, start), func() { p.Store(hint(), 0, types.WordSize, found) })
	p.Start(done, p.Const(1), bias)
	return p.presentIf(done.Params[0], p.wordValue(t, done.Params[1]))
}

// searchMappings looks for the mapping of a file's code, at an address and then from the lowest up.
// It returns where that starts, or 0, and the file's bias.
func (p *Program) searchMappings(file *target.Image, first *ssa.Value) (start, bias *ssa.Value) {
	found, foundBias := p.newCell(p.Const(0)), p.newCell(p.Const(0))
	// Each iteration goes one level down the tree. Last is the last address that the node covers.
	// Searches counts down, so that the hint has one and the whole tree two: another thread may
	// change the tree during the first of those.
	address, node, last := p.newCell(first), p.newCell(p.Const(0)), p.newCell(p.Const(0))
	const wholeSearches = 2
	searches := p.newCell(p.Const(wholeSearches + 1))
	p.Loop(p.Const(maxSearchSteps), func(*ssa.Value) {
		p.If(p.Not(node.get()), func() {
			node.set(p.Field(p.mm(), "mm_struct", "mm_mt", "ma_root"))
			last.set(p.Const(-1))
		})
		child, isLeaf, pivot := p.mapleChild(node.get(), address.get())
		node.set(child)
		last.set(p.Select(p.Not(pivot), last.get(), pivot))
		p.If(p.Binary(ssa.OpAnd, p.Not(isLeaf), p.Immediate(ssa.OpNe, child, 0)), func() { p.Return(0) })

		p.If(child, func() {
			vma := p.snapshot(child, "vm_area_struct", "vm_start", "vm_flags", "vm_pgoff", "vm_file", "vm_mm")
			offset := p.Immediate(ssa.OpMul, vma("vm_pgoff", 0), file.PageSize)
			isOwn := p.Binary(ssa.OpAnd, p.Binary(ssa.OpEq, vma("vm_mm", 0), p.mm()), p.Immediate(ssa.OpULt, offset, file.CodeEnd))
			p.If(p.Keep(isOwn, p.Immediate(ssa.OpAnd, vma("vm_flags", 0), vmExec)), func() {
				inode := p.snapshot(p.Field(vma("vm_file", 0), "file", "f_inode"), "inode", "i_ino", "i_size")
				differences := p.Binary(ssa.OpOr, p.Immediate(ssa.OpXor, p.Extend(inode("i_ino", 0), 32, false), int64(file.Inode)), p.Immediate(ssa.OpXor, inode("i_size", 0), file.Size))
				p.If(p.Not(differences), func() {
					found.set(vma("vm_start", 0))
					foundBias.set(p.Binary(ssa.OpSub, vma("vm_start", 0), p.Immediate(ssa.OpAdd, offset, file.CodeShift)))
					p.Return(1)
				})
			})
		})
		next := p.Immediate(ssa.OpAdd, last.get(), 1)
		isOver := p.Binary(ssa.OpOr, p.Binary(ssa.OpULe, next, address.get()), p.Immediate(ssa.OpEq, searches.get(), wholeSearches+1))
		node.set(p.Const(0))
		address.set(p.Keep(p.Not(isOver), next))
		searches.set(p.Binary(ssa.OpSub, searches.get(), isOver))
		p.leaveLoopIf(p.Not(searches.get()))
	})
	return found.get(), foundBias.get()
}
