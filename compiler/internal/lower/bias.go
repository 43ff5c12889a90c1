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
// A table remembers where the last search ended. The next one starts there, so it usually takes one
// step. That hint is only ever a place to start, and needs no lock. A negative hint says that the
// process had no such mapping, and is a hash of what would change if it got one.
//
// Most kernels also count the changes to a process's mappings. While that count stands, the bias
// itself is taken from the table. A checksum covers both, so a half-written entry is a miss.

// The words of an entry in that table. The fourth is unused.
const (
	entryHint = iota * types.WordSize
	entryBias
	entryChecksum
	entryWords = 4
)

const (
	hintBits = 10
	// maxSearchSteps allows for the kernel's usual limit on mappings, each with a gap beside it, in
	// a tree of four levels.
	maxSearchSteps = 65536 * 2 * 4
)

// loadBias returns a file's load bias in the current process, or nil if the process does not have it.
func (p *Program) loadBias(t types.Type, file *target.Image) value {
	done := p.NewScalarBlock(2)
	p.JumpIf(p.Not(p.memoryInteger("map_count")), done, p.Const(0), p.Const(0))
	table := p.mapFor(mapKey{role: object.Private, contents: "biases"}, func() *object.Map {
		return oneValue("biases", (entryWords<<hintBits+entryWords)*types.WordSize)
	})
	key := p.Mix(p.Const(int64(file.Inode)^file.Size<<32), addressSpace{Program: p}.identity()...)
	entry := func() *ssa.Value {
		index := p.Immediate(ssa.OpMul, p.Immediate(ssa.OpShr, key, 64-hintBits), entryWords)
		return p.IndexWords(p.Global(table, 0), index, entryWords<<hintBits-1)
	}
	var version *ssa.Value
	if p.hasField("mm_struct", "mm_lock_seq") {
		version = p.Mix(key, p.memoryInteger("mm_lock_seq"))
		bias := p.Load(entry(), entryBias, types.WordSize)
		p.JumpIf(p.Binary(ssa.OpEq, p.Load(entry(), entryChecksum, types.WordSize), p.Mix(version, bias)), done, p.Const(1), bias)
	}
	absent := func() *ssa.Value {
		return p.Immediate(ssa.OpOr, p.Mix(key, p.memoryInteger("map_count"), p.memoryInteger("exec_vm")), -1<<63)
	}
	start := p.Load(entry(), entryHint, types.WordSize)
	p.If(p.sign(start), func() { p.JumpIf(p.Binary(ssa.OpEq, start, absent()), done, p.Const(0), p.Const(0)) })

	found, bias := p.searchMappings(file, p.notNegative(start))
	p.If(p.Not(found), func() {
		p.Store(entry(), entryHint, types.WordSize, absent())
		p.Jump(done, p.Const(0), p.Const(0))
	})
	// Writing only what has changed lets all CPUs keep the table in their caches.
	p.If(p.Binary(ssa.OpNe, found, start), func() { p.Store(entry(), entryHint, types.WordSize, found) })
	if version != nil {
		p.Store(entry(), entryBias, types.WordSize, bias)
		p.Store(entry(), entryChecksum, types.WordSize, p.Mix(version, bias))
	}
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
