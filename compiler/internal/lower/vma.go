package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A cell is a word of memory, for a value that must last from one iteration of a loop to the next.
type cell struct {
	b    *ssa.Builder
	slot *ssa.Value
}

func (p *Program) newCell(initial *ssa.Value) cell { return cell{p.Builder, p.Spill(initial)} }

func (c cell) get() *ssa.Value  { return c.b.Load(c.slot, 0, types.WordSize) }
func (c cell) set(v *ssa.Value) { c.b.Store(c.slot, 0, types.WordSize, v) }

// leaveLoopIf ends the innermost loop if cond is not 0.
func (p *Program) leaveLoopIf(cond *ssa.Value) { p.If(cond, func() { p.Return(1) }) }

// hasField reports whether a field that depends on the kernel's version or configuration is there.
func (u *Unit) hasField(typ, field string) bool {
	t, err := target.ParseType(u.Kernel.Types, "struct "+typ)
	if err != nil {
		return false
	}
	_, found := types.FindMember(t, field)
	return found
}

// snapshot copies neighbouring fields of a kernel struct with one read. It returns a function that
// loads the word at an offset within one of those fields. Unlike Field, it adds no branch.
func (p *Program) snapshot(object *ssa.Value, typ string, fields ...string) func(field string, offset int) *ssa.Value {
	low, high := int64(1)<<62, int64(0)
	for _, field := range fields {
		offset, size := p.layout(typ, field)
		low, high = min(low, offset&^7), max(high, offset+int64(size))
	}
	slot := p.NewSlot(int(high - low))
	p.Read(ssa.KernelSpace, slot, p.Const(high-low), p.Immediate(ssa.OpAdd, object, low))
	return func(field string, within int) *ssa.Value {
		offset, size := p.layout(typ, field)
		return p.Load(slot, int(offset-low)+within, min(size, types.WordSize))
	}
}

// Mix hashes words. Use the high bits of the result, which are the best mixed.
func (p *Program) Mix(first *ssa.Value, rest ...*ssa.Value) *ssa.Value {
	const goldenRatio = -0x61c8864680b583eb
	hash := p.Immediate(ssa.OpMul, first, goldenRatio)
	for _, word := range rest {
		hash = p.Binary(ssa.OpXor, p.Binary(ssa.OpXor, hash, p.Immediate(ssa.OpShr, hash, 32)), word)
		hash = p.Immediate(ssa.OpMul, hash, goldenRatio)
	}
	return hash
}

// A cache is a direct-mapped table in the CodeState map, which all CPUs use without a lock. An
// entry starts with a checksum of its key and its other words. So an entry that is half written, or
// that changes while a preempted task reads it, is a miss.
type cache struct{ offset, indexBits, words int }

func regionCache() cache { return cache{offset: object.CodeCaches, indexBits: 12, words: 4} }
func ruleCache() cache   { return cache{offset: regionCache().end(), indexBits: 13, words: 2} }
func walkerCache() cache { return cache{offset: ruleCache().end(), indexBits: 13, words: 2} }

// end returns the offset after the cache. It leaves room for an entry that starts at the last word,
// since the verifier cannot rule that out.
func (c cache) end() int { return c.offset + (c.words<<c.indexBits+c.words)*types.WordSize }

func (u *Unit) codeState() *object.Map {
	return u.mapped(object.CodeState, "code", walkerCache().end()+(notedWords+1)*types.WordSize)
}

func (p *Program) cacheEntry(c cache, hash *ssa.Value) *ssa.Value {
	index := p.Immediate(ssa.OpMul, p.Immediate(ssa.OpShr, hash, int64(64-c.indexBits)), int64(c.words))
	return p.IndexWords(p.Global(p.codeState(), c.offset), index, c.words<<c.indexBits-1)
}

// cacheGet returns the words of the entry at a hash, and 1 if they belong to the key.
func (p *Program) cacheGet(c cache, hash, key *ssa.Value) (words []*ssa.Value, hit *ssa.Value) {
	entry := p.cacheEntry(c, hash)
	for i := 1; i < c.words; i++ {
		words = append(words, p.Load(entry, i*types.WordSize, types.WordSize))
	}
	return words, p.Binary(ssa.OpEq, p.Load(entry, 0, types.WordSize), p.Mix(key, words...))
}

func (p *Program) cachePut(c cache, hash, key *ssa.Value, words ...*ssa.Value) {
	entry := p.cacheEntry(c, hash)
	for i, word := range append([]*ssa.Value{p.Mix(key, words...)}, words...) {
		p.Store(entry, i*types.WordSize, types.WordSize, word)
	}
}

// An addressSpace turns the current process's addresses into frames.
type addressSpace struct {
	*Program
	// codeOnly leaves out memory that is not executable.
	codeOnly bool
	// version changes whenever the mappings do. It is nil if the kernel does not count that.
	version *ssa.Value
	// These describe the region that was found last. Within it, an address plus bias is its frame.
	start, size, bias cell
}

func (p *Program) mm() *ssa.Value { return p.Field(p.Task(), "task_struct", "mm") }

// memoryInteger reads the integer at the start of a field of the current task's mm_struct.
func (p *Program) memoryInteger(path ...string) *ssa.Value {
	offset, size := p.layout("mm_struct", path...)
	if size > types.WordSize { // a seqcount, with its data for lockdep
		size = 4
	}
	if p.Kernel.KnowsTypes && p.subject == nil {
		mm, _ := p.layout("task_struct", "mm")
		return p.TypedField(ssa.Root(mm), offset, size)
	}
	return p.Peek(ssa.KernelSpace, p.mm(), offset, size)
}

// addressSpace returns the current process's address space. It jumps to none, with args, in a task
// that has no user memory.
func (p *Program) addressSpace(codeOnly bool, none *ssa.Block, args ...*ssa.Value) addressSpace {
	s := addressSpace{Program: p, codeOnly: codeOnly}
	p.JumpIf(p.Not(p.memoryInteger("map_count")), none, args...)
	if p.hasField("mm_struct", "mm_lock_seq") {
		changes := p.Immediate(ssa.OpShl, p.memoryInteger("mm_lock_seq"), 1)
		if codeOnly {
			changes = p.Immediate(ssa.OpOr, changes, 1)
		}
		s.version = p.Mix(changes, s.identity()...)
	}
	s.start, s.size, s.bias = p.newCell(p.Const(0)), p.newCell(p.Const(0)), p.newCell(p.Const(0))
	return s
}

// identity returns words that distinguish the address space from all others, including earlier ones
// whose mm_struct was at the same address.
func (s addressSpace) identity() []*ssa.Value {
	if s.Kernel.Arch.Name == "amd64" {
		return []*ssa.Value{s.memoryInteger("context", "ctx_id")}
	}
	leader := s.Field(s.Task(), "task_struct", "group_leader")
	return []*ssa.Value{s.mm(), s.Field(leader, "task_struct", "start_time"), s.Field(leader, "task_struct", "self_exec_id")}
}

// frame converts an address to a frame, or jumps to unmapped, with args.
func (s addressSpace) frame(address *ssa.Value, unmapped *ssa.Block, args ...*ssa.Value) *ssa.Value {
	found := s.NewBlock()
	covered := func() *ssa.Value {
		return s.Binary(ssa.OpULt, s.Binary(ssa.OpSub, address, s.start.get()), s.size.get())
	}
	s.JumpIf(covered(), found)
	var hash *ssa.Value
	if s.version != nil {
		const granuleBits = 14 // the code of two files is seldom closer together than this
		hash = s.Mix(s.Binary(ssa.OpXor, s.version, s.Immediate(ssa.OpShr, address, granuleBits)))
		region, hit := s.cacheGet(regionCache(), hash, s.version)
		s.If(hit, func() {
			s.enter(region[0], region[1], region[2])
			s.JumpIf(covered(), found)
		})
	}
	m := s.findMapping(address, unmapped, args...)
	if s.codeOnly {
		s.JumpIf(s.Not(s.Immediate(ssa.OpAnd, m.flags, vmExec)), unmapped, args...)
	}
	s.enterMapping(m, address, unmapped, args...)
	if s.version != nil {
		s.cachePut(regionCache(), hash, s.version, s.start.get(), s.size.get(), s.bias.get())
	}
	s.Start(found)
	return s.Binary(ssa.OpAdd, address, s.bias.get())
}

func (s addressSpace) enter(start, size, bias *ssa.Value) {
	s.start.set(start)
	s.size.set(size)
	s.bias.set(bias)
}

// A mapping is the address of a vm_area_struct, and what is read of it.
type mapping struct{ vma, start, end, flags, page, file *ssa.Value }

// The bits of vm_flags.
const (
	vmExec      = 0x04
	vmMayShare  = 0x80
	mappingBits = 12 // mappings start and end at multiples of 4 KB
)

// mappingAt returns the current process's vm_area_struct that covers an address, or 0.
func (p *Program) mappingAt(address *ssa.Value) *ssa.Value {
	done, none := p.NewScalarBlock(1), p.Const(0)
	p.JumpIf(p.Not(p.mm()), done, none)
	p.Start(done, addressSpace{Program: p}.findMapping(address, done, none).vma)
	return done.Params[0]
}

// findMapping finds the mapping of an address in the process's maple tree, or jumps to unmapped,
// with args. It takes no lock, and another thread may be changing the tree. So it checks what it
// finds, and starts again once if that is wrong.
func (s addressSpace) findMapping(address *ssa.Value, unmapped *ssa.Block, args ...*ssa.Value) mapping {
	const maxSteps = 16 // two walks of the tallest tree
	fields := []string{"vm_start", "vm_end", "vm_flags", "vm_pgoff", "vm_file"}
	result, node := s.Zeroed(len(fields)*types.WordSize), s.newCell(s.Const(0))
	missed := s.newCell(s.Const(0))
	s.Loop(s.Const(maxSteps), func(*ssa.Value) {
		s.If(s.Not(node.get()), func() { node.set(s.Field(s.mm(), "mm_struct", "mm_mt", "ma_root")) })
		child, isLeaf, _ := s.mapleChild(node.get(), address)
		node.set(child)
		s.If(s.Not(isLeaf), func() { s.Return(0) })
		node.set(s.Const(0))
		vma := s.snapshot(child, "vm_area_struct", append(fields, "vm_mm")...)
		inside := s.Binary(ssa.OpAnd, s.Binary(ssa.OpULe, vma("vm_start", 0), address), s.Binary(ssa.OpULt, address, vma("vm_end", 0)))
		s.If(s.Binary(ssa.OpAnd, inside, s.Binary(ssa.OpEq, vma("vm_mm", 0), s.mm())), func() {
			for i, field := range fields {
				s.Store(result, i*types.WordSize, types.WordSize, vma(field, 0))
			}
			node.set(child)
			s.Return(1)
		})
		s.leaveLoopIf(missed.get())
		missed.set(s.Const(1))
	})
	word := func(i int) *ssa.Value { return s.Load(result, i*types.WordSize, types.WordSize) }
	s.JumpIf(s.Not(word(1)), unmapped, args...)
	return mapping{vma: node.get(), start: word(0), end: word(1), flags: word(2), page: word(3), file: word(4)}
}

// mapleChild returns the child of a maple tree's node that covers an address. A pointer to a node
// has the node's type in its low byte. Slot i covers the addresses up to pivot i, which is returned
// too. That is 0 for the last slot, which ends where the node does.
func (p *Program) mapleChild(tagged, address *ssa.Value) (child, isLeaf, pivot *ssa.Value) {
	const leaf, withGaps = 1, 3 // maple_leaf_64 and maple_arange_64
	kind := p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, tagged, 3), 0xf)
	first, size := p.layout("maple_range_64", "pivot")
	_, slotsSize := p.layout("maple_range_64", "slot")
	_, fewerSize := p.layout("maple_arange_64", "pivot")
	node := p.NewSlot(size + slotsSize)
	p.Read(ssa.KernelSpace, node, p.Const(int64(size+slotsSize)), p.Immediate(ssa.OpAdd, p.Immediate(ssa.OpAnd, tagged, ^0xff), first))

	page, passing, index := p.Immediate(ssa.OpShr, address, mappingBits), p.Const(1), p.Const(0)
	for offset := 0; offset < size; offset += types.WordSize {
		// An unused pivot is 0, so after subtracting 1 it is above every address.
		last := p.Immediate(ssa.OpShr, p.Immediate(ssa.OpSub, p.Load(node, offset, types.WordSize), 1), mappingBits)
		passing = p.Binary(ssa.OpAnd, passing, p.Immediate(ssa.OpShr, p.Binary(ssa.OpSub, last, page), 63))
		index = p.Binary(ssa.OpAdd, index, passing)
	}
	pivots := p.Select(p.Immediate(ssa.OpEq, kind, withGaps), p.Const(int64(fewerSize/types.WordSize)), p.Const(int64(size/types.WordSize)))
	slot := p.IndexWords(node, p.Binary(ssa.OpAdd, pivots, p.Min(index, pivots)), (size+slotsSize)/types.WordSize-1)
	pivot = p.Keep(p.Binary(ssa.OpLt, index, pivots), p.Load(p.IndexWords(node, index, size/types.WordSize), 0, types.WordSize))
	return p.Load(slot, 0, types.WordSize), p.Immediate(ssa.OpEq, kind, leaf), pivot
}
