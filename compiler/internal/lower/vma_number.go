package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

func (u *Unit) codeNumbers() *object.Map {
	return u.mapFor(mapKey{role: object.CodeNumbers}, func() *object.Map {
		return &object.Map{
			Name: "numbers", Type: object.Hash, OnDemand: true,
			KeySize: 2 * types.WordSize, ValueSize: types.WordSize, MaxEntries: object.MaxKeys,
		}
	})
}

const codeReportsSize = 1 << 20

func (u *Unit) codeReports() *object.Map {
	return u.mapFor(mapKey{role: object.CodeReports}, func() *object.Map {
		return &object.Map{Name: "sightings", Type: object.RingBuffer, MaxEntries: codeReportsSize}
	})
}

// fileKey returns two words that identify a file, even after the kernel has evicted its inode and
// read it again. The file system and the inode number are not enough, since subvolumes of btrfs
// share both. The generation differs when an inode number is reused, and the size or the time when
// a file is rewritten in place.
func (p *Program) fileKey(file *ssa.Value) (system, contents *ssa.Value) {
	inode := p.Field(file, "file", "f_inode")
	seconds, nanoseconds, within := "i_mtime", "i_mtime", types.WordSize
	if p.hasField("inode", "i_mtime_sec") {
		seconds, nanoseconds, within = "i_mtime_sec", "i_mtime_nsec", 0
	} else if p.hasField("inode", "__i_mtime") {
		seconds, nanoseconds = "__i_mtime", "__i_mtime"
	}
	field := p.snapshot(inode, "inode", "i_sb", "i_ino", "i_size", seconds, nanoseconds)
	return field("i_sb", 0), p.Mix(field("i_ino", 0), p.Field(inode, "inode", "i_generation"), field("i_size", 0), field(seconds, 0), field(nanoseconds, within))
}

// enterMapping makes a mapping the current region. If it cannot get a code number for it, it jumps
// to unnumbered, with args.
func (s addressSpace) enterMapping(m mapping, address *ssa.Value, unnumbered *ssa.Block, args ...*ssa.Value) {
	const span = 1 << object.FrameOffsetBits
	// The block's parameters are the region's start and end, the address of its offset 0, the two
	// words of its key, and the flag for its code number.
	keyed := s.NewScalarBlock(6)
	anonymous, numbered := s.NewBlock(), s.NewScalarBlock(4)

	// Shared memory is treated as anonymous although it has a file. Some JIT compilers put their
	// code there.
	s.JumpIf(s.Binary(ssa.OpOr, s.Not(m.file), s.Immediate(ssa.OpAnd, m.flags, vmMayShare)), anonymous)
	shift := s.Load(s.Global(s.codeState(), object.CodePageShift), 0, types.WordSize)
	origin := s.Binary(ssa.OpSub, m.start, s.Binary(ssa.OpShl, m.page, shift))
	s.JumpIf(s.Immediate(ssa.OpShr, s.Binary(ssa.OpSub, m.end, origin), object.FrameOffsetBits), anonymous)
	system, contents := s.fileKey(m.file)
	s.Jump(keyed, m.start, m.end, origin, system, contents, s.Const(0))

	s.Start(anonymous)
	// A 32-bit process has another vdso than the host's.
	isVDSO := s.Binary(ssa.OpAnd, s.Binary(ssa.OpEq, m.start, s.Field(s.mm(), "mm_struct", "context", "vdso")),
		s.Immediate(ssa.OpNe, s.Immediate(ssa.OpShr, m.start, 32), 0))
	s.JumpIf(isVDSO, numbered, m.start, m.end, m.start, s.Const(int64(object.CodeVDSO)))
	origin = s.Immediate(ssa.OpAnd, address, -span)
	identity := s.identity()
	s.Start(keyed, s.Max(m.start, origin), s.Min(m.end, s.Immediate(ssa.OpAdd, origin, span)), origin,
		origin, s.Mix(identity[0], identity[1:]...), s.Const(int64(object.CodeAnonymous)))

	at := keyed.Params
	number := s.codeNumber(s.Spill(at[3], at[4]), func(failed *ssa.Block) *ssa.Value {
		return s.reportCode(at[0], m, at[5], [2]*ssa.Value{at[3], at[4]}, failed)
	})
	if !s.codeOnly { // a walk counts its own failure
		s.If(s.Not(number), func() {
			s.Count(s.loss(object.Stacks, "gtr could not keep track of a mapping, so a symbol in it is a bare address", ""))
		})
	}
	s.JumpIf(s.Not(number), unnumbered, args...)
	s.Start(numbered, at[0], at[1], at[2], number)

	at = numbered.Params
	bias := s.Binary(ssa.OpSub, s.Immediate(ssa.OpShl, at[3], object.FrameOffsetBits), at[2])
	s.enter(at[0], s.Binary(ssa.OpSub, at[1], at[0]), bias)
}

// codeNumber returns the code number for a key, or 0 on failure. If the key has none yet, fresh
// provides one.
func (p *Program) codeNumber(key *ssa.Value, fresh func(failed *ssa.Block) *ssa.Value) *ssa.Value {
	numbers := p.Map(p.codeNumbers())
	done, unknown, stored := p.NewScalarBlock(1), p.NewBlock(), p.NewBlock()
	p.Jump(done, p.Load(p.Lookup(numbers, key, unknown), 0, types.WordSize))
	p.Start(unknown)
	p.Update(numbers, key, p.Spill(fresh(stored)), UpdateNew)
	p.Start(stored) // the number is stored by now, by this CPU or another
	p.Start(done, p.Load(p.Lookup(numbers, key, done, p.Const(0)), 0, types.WordSize))
	return done.Params[0]
}

// reportCode allocates a code number for a mapping and reports it to the host, or jumps to
// failed.
func (p *Program) reportCode(start *ssa.Value, m mapping, flag *ssa.Value, key [2]*ssa.Value, failed *ssa.Block) *ssa.Value {
	const attempts = 16
	taken := p.newCell(p.Const(0))
	p.Loop(p.Const(attempts), func(*ssa.Value) {
		counter := p.Global(p.codeState(), object.CodesGiven)
		given := p.Load(counter, 0, types.WordSize)
		p.leaveLoopIf(p.Binary(ssa.OpULe, p.Const(object.MaxCodes), given))
		p.If(p.Binary(ssa.OpEq, p.CompareExchange(counter, 0, given, p.Immediate(ssa.OpAdd, given, 1)), given), func() {
			taken.set(p.Immediate(ssa.OpAdd, given, int64(object.FirstProgramCode)))
			p.Return(1)
		})
	})
	p.JumpIf(p.Not(taken.get()), failed)
	number := p.Binary(ssa.OpOr, taken.get(), flag)

	record := p.Zeroed(object.ReportSize)
	p.Store(record, object.ReportCode, types.WordSize, number)
	p.Store(record, object.ReportPID, types.WordSize, p.PID())
	p.Store(record, object.ReportUID, types.WordSize, p.Field(p.Field(p.Task(), "task_struct", "cred"), "cred", "fsuid"))
	p.Store(record, object.ReportStart, types.WordSize, start)
	p.Store(record, object.ReportExecutable, types.WordSize, p.Immediate(ssa.OpAnd, m.flags, vmExec))
	p.storeKey(record, object.ReportKey, key)
	name := p.Field(p.Field(m.file, "file", "f_path", "dentry"), "dentry", "d_name", "name")
	p.ReadString(ssa.KernelSpace, p.Offset(record, object.ReportName), p.Const(object.ReportSize-object.ReportName), name)
	p.JumpIf(p.Call(asm.FnRingbufOutput, p.Map(p.codeReports()), record, p.Const(object.ReportSize), p.Const(forceWakeUp)), failed)
	return number
}

func (p *Program) storeKey(to *ssa.Value, offset int, key [2]*ssa.Value) {
	for i, word := range key {
		p.Store(to, offset+i*types.WordSize, types.WordSize, word)
	}
}

// Identifier returns the program with which the host looks up a file's code number, or assigns one.
// Its object has every map that user frames need.
func (u *Unit) Identifier() *Program {
	u.codeReports()
	u.unwindTables()
	u.runtimes()
	p := u.NewInternalProgram()
	p.Claim(p.CounterAddress(object.Counter{Cause: object.Skipped}))
	done := p.NewScalarBlock(1)
	s := addressSpace{Program: p}
	system, contents := p.fileKey(s.findMapping(p.ContextWord(0), done, p.Const(0)).file)
	p.storeKey(p.Global(p.codeState(), 0), object.CodeIdentifiedKey, [2]*ssa.Value{system, contents})
	p.Start(done, p.codeNumber(p.Spill(system, contents), func(failed *ssa.Block) *ssa.Value {
		proposed := p.ContextWord(types.WordSize)
		p.JumpIf(p.Not(proposed), failed)
		return proposed
	}))
	p.Store(p.Global(p.codeState(), object.CodeIdentified), 0, types.WordSize, done.Params[0])
	p.Release()
	p.Return(0)
	return p
}
