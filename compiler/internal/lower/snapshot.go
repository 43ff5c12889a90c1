package lower

import (
	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A snapshot is the code that makes the result of syscall.capture(). It is a loop that carries out
// one target.ReadStep in each iteration. A read that fails or is cut short is no loss here, since
// the snapshot shows that, and the call's return usually reads what its entry could not.
type snapshot struct {
	*Program
	room int
	// These are slots: the snapshot itself, the steps' registers, and the two words below.
	bytes, registers, state *ssa.Value
}

// The offsets in a snapshot's state.
const (
	nextStep       = 0
	snapshotLength = types.WordSize
)

func (f *function) snapshot(n *sema.Node) value {
	s := snapshot{Program: f.Program, room: n.Type.Cap &^ (types.WordSize - 1), bytes: f.Zeroed(n.Type.Cap)}
	s.registers = s.Zeroed(target.ReadRegisters * types.WordSize)
	s.state = s.Spill(s.writeHeader(n.Int == 1), s.Const(target.SnapshotPieces))
	steps := []byte(n.Const.(capture.String))
	table := s.Constants("reads", steps, target.StepSize)
	s.Loop(s.Const(target.MaxSteps), func(*ssa.Value) {
		number := s.Load(s.state, nextStep, types.WordSize)
		s.Store(s.state, nextStep, types.WordSize, s.Immediate(ssa.OpAdd, number, 1))
		word := s.Immediate(ssa.OpMul, number, target.StepSize/types.WordSize)
		s.runStep(s.IndexWords(s.Global(table, 0), word, len(steps)/types.WordSize-1), n.Size == 1)
	})
	return s.buffer(n.Type, s.bytes, s.length(), s.Const(0))
}

// writeHeader copies the call's registers, and returns the number of its first step.
func (s snapshot) writeHeader(returned bool) *ssa.Value {
	arch, compat := s.Kernel.Arch, s.InCompatCall()
	number := s.SyscallRegister(arch.SyscallNumber, 4)
	s.Store(s.bytes, target.SnapshotNumber, 4, number)
	s.Store(s.bytes, target.SnapshotABI, 1, s.Immediate(ssa.OpAdd, compat, int64(arch.ABI())))
	keep := func(register int, word *ssa.Value) {
		s.Store(s.bytes, target.SnapshotArguments+register*types.WordSize, types.WordSize, word)
		s.Store(s.registers, register*types.WordSize, types.WordSize, word)
	}
	for i := range arch.SyscallArgs {
		keep(i, s.syscallArgument(arch.SyscallArgument(i, i, target.ZeroExtended), types.WordSize))
	}
	if returned {
		s.Store(s.bytes, target.SnapshotReturned, 1, s.Const(1))
		keep(target.ResultRegister, s.SyscallRegister(arch.CallResult, types.WordSize))
		s.Store(s.registers, target.StackRegister*types.WordSize, types.WordSize, s.SyscallRegister(arch.StackPointer, types.WordSize))
	}
	return s.Min(s.Binary(ssa.OpAdd, s.Immediate(ssa.OpShl, number, 1), compat), s.Const(target.FirstSteps-1))
}

func (s snapshot) length() *ssa.Value { return s.Load(s.state, snapshotLength, types.WordSize) }

func (s snapshot) runStep(step *ssa.Value, withPaths bool) {
	register := func(field int) *ssa.Value {
		return s.IndexWords(s.registers, s.Load(step, field, 1), target.ReadRegisters-1)
	}
	op := s.Load(step, target.StepOp, 1)
	on := func(wanted target.ReadOp, build func()) {
		s.If(s.Immediate(ssa.OpEq, op, int64(wanted)), func() {
			build()
			s.Return(0)
		})
	}
	s.If(s.Immediate(ssa.OpEq, op, int64(target.ReadStop)), func() { s.Return(1) })
	base, offset := s.Load(register(target.StepBase), 0, types.WordSize), s.Load(step, target.StepOffset, 4)
	scale, limit := s.Load(step, target.StepScale, 4), s.Load(step, target.StepLimit, 4)
	s.If(s.Immediate(ssa.OpULe, op, int64(target.ReadJumpUnlessEqual)), func() {
		equal := s.Binary(ssa.OpEq, s.Binary(ssa.OpAnd, base, scale), offset)
		taken := s.Binary(ssa.OpXor, equal, s.Immediate(ssa.OpSub, op, int64(target.ReadJumpIfEqual)))
		s.If(taken, func() { s.Store(s.state, nextStep, types.WordSize, limit) })
		s.Return(0)
	})
	address := s.Binary(ssa.OpAdd, base, s.Extend(offset, 32, true))
	size := s.Min(s.Binary(ssa.OpMul, s.Load(register(target.StepCount), 0, 4), scale), limit)
	set := func(word *ssa.Value) { s.Store(register(target.StepTo), 0, types.WordSize, word) }
	on(target.ReadSet, func() { set(s.Binary(ssa.OpAdd, address, size)) })
	on(target.ReadLoad, func() {
		word := s.Zeroed(2 * types.WordSize)
		status := s.Read(ssa.UserSpace, word, s.Bound(limit, types.WordSize), address)
		set(s.Binary(ssa.OpOr, s.Load(word, 0, types.WordSize), s.sign(status)))
	})
	on(target.ReadProgramName, func() {
		// An exec copies the program's name to the stack first, so it lies just above the environment.
		set(s.Field(s.Field(s.Task(), "task_struct", "mm"), "mm_struct", "env_end"))
	})

	left := s.Binary(ssa.OpSub, s.Const(int64(s.room-target.PieceBytes)), s.length())
	s.If(s.Immediate(ssa.OpLe, left, 0), func() { s.Return(1) })
	on(target.ReadMemory, func() {
		// Reading NULL would cost a page fault.
		s.If(s.Not(base), func() { s.Return(0) })
		length := s.Min(size, left)
		s.If(s.sign(s.Read(ssa.UserSpace, s.pieceBytes(), s.Bound(length, s.room), address)), func() { s.Return(0) })
		s.endPiece(address, length, s.Const(int64(target.PieceOfMemory)))
	})
	on(target.ReadString, func() { s.addString(address, s.Min(limit, left), s.Load(step, target.StepTo, 1)) })
	if withPaths {
		s.addDescriptor(s.Extend(address, 32, true), left)
	}
}

// piece returns a pointer to where the next piece starts.
func (s snapshot) piece() *ssa.Value {
	return s.IndexWords(s.bytes, s.Immediate(ssa.OpShr, s.length(), 3), s.room/types.WordSize-1)
}

func (s snapshot) pieceBytes() *ssa.Value { return s.Offset(s.piece(), target.PieceBytes) }

// endPiece writes the header of the piece whose bytes have been written, and moves past it.
func (s snapshot) endPiece(address, length, tag *ssa.Value) {
	piece := s.piece()
	s.Store(piece, target.PieceAddress, types.WordSize, address)
	s.Store(piece, target.PieceLength, types.WordSize, s.Binary(ssa.OpOr, length, s.Immediate(ssa.OpShl, tag, 32)))
	size := s.Immediate(ssa.OpAnd, s.Immediate(ssa.OpAdd, length, target.PieceBytes+types.WordSize-1), -types.WordSize)
	s.Store(s.state, snapshotLength, types.WordSize, s.Binary(ssa.OpAdd, s.length(), size))
}

// addString reads a string into size bytes, of which the helper takes one for a NUL.
func (s snapshot) addString(address, size, tag *ssa.Value) {
	read := s.NewScalarBlock(1)
	s.JumpIf(s.Not(address), read, s.Const(-1))
	s.Start(read, s.ReadString(ssa.UserSpace, s.pieceBytes(), s.Bound(size, s.room), address))
	status := read.Params[0]
	length, ok := s.lengthRead(status)
	tag = s.Binary(ssa.OpOr, tag, s.Keep(s.Not(ok), s.Const(int64(target.PieceIsUnreadable))))
	tag = s.Binary(ssa.OpOr, tag, s.Keep(s.Binary(ssa.OpEq, status, size), s.Const(int64(target.PieceIsTruncated))))
	s.endPiece(address, length, tag)
}

func (s snapshot) addDescriptor(fd, left *ssa.Value) {
	const workingDirectory, longestPath = -100, 1024
	found := s.NewScalarBlock(2)
	s.If(s.Immediate(ssa.OpEq, fd, workingDirectory), func() {
		offset, _ := s.layout("fs_struct", "pwd")
		s.Jump(found, s.Immediate(ssa.OpAdd, s.Field(s.Task(), "task_struct", "fs"), offset), s.Const(0))
	})
	table := s.Field(s.Field(s.Task(), "task_struct", "files"), "files_struct", "fdt")
	s.If(s.Binary(ssa.OpULe, s.Field(table, "fdtable", "max_fds"), fd), func() { s.Return(0) })
	open := s.Peek(ssa.KernelSpace, s.Binary(ssa.OpAdd, s.Field(table, "fdtable", "fd"), s.Immediate(ssa.OpShl, fd, 3)), 0, types.WordSize)
	s.If(s.Not(open), func() { s.Return(0) })
	offset, _ := s.layout("file", "f_path")
	s.Start(found, s.Immediate(ssa.OpAdd, open, offset), open)

	place, file := found.Params[0], found.Params[1]
	dentry := s.Field(place, "path", "dentry")
	path := s.path(types.Text(longestPath).OrNil(), dentry, s.Field(place, "path", "mnt"))
	about := s.NewSlot(target.DescriptorPath + longestPath)
	s.zero(memoryRef{about, 0}, target.DescriptorPath)
	s.copyBytes(memoryRef{about, target.DescriptorPath}, longestPath, path)
	magic := s.Field(s.Field(dentry, "dentry", "d_sb"), "super_block", "s_magic")
	s.Store(about, target.DescriptorMagic, types.WordSize, magic)
	s.Store(about, target.DescriptorInode, types.WordSize, s.Field(s.Field(dentry, "dentry", "d_inode"), "inode", "i_ino"))
	// As in the kernel's d_unlinked, a name is gone if its dentry is no root and has left the hash table.
	hash, _ := s.layout("dentry", "d_hash", "pprev")
	isRoot := s.Binary(ssa.OpEq, s.Field(dentry, "dentry", "d_parent"), dentry)
	s.Store(about, target.DescriptorDeleted, types.WordSize, s.Not(s.Binary(ssa.OpOr, isRoot, s.Peek(ssa.KernelSpace, dentry, hash, types.WordSize))))
	isPidfd := s.Immediate(ssa.OpEq, magic, target.PidfdMagic)
	s.If(s.Binary(ssa.OpOr, isPidfd, s.Immediate(ssa.OpEq, magic, target.AnonymousMagic)), func() {
		// Host code uses the result only if the file's name is that of a pidfd.
		s.copyPID(about, s.Select(isPidfd, s.Field(s.Field(dentry, "dentry", "d_inode"), "inode", "i_private"), s.Field(file, "file", "private_data")))
	})
	s.If(s.Immediate(ssa.OpEq, magic, target.SocketMagic), func() {
		s.copySocket(about, s.Field(s.Field(file, "file", "private_data"), "socket", "sk"))
	})
	length := s.Min(s.Immediate(ssa.OpAdd, path.word, target.DescriptorPath), left)
	s.Read(ssa.KernelSpace, s.pieceBytes(), s.Bound(length, s.room), about)
	truncated := s.Binary(ssa.OpOr, path.cut, s.Binary(ssa.OpEq, length, left))
	s.endPiece(fd, length, s.Immediate(ssa.OpOr, s.Keep(truncated, s.Const(int64(target.PieceIsTruncated))), int64(target.PieceOfDescriptor)))
}

// copyPID stores the id of the task that a struct pid belongs to, if it still has one.
func (s snapshot) copyPID(about, pid *ssa.Value) {
	tasks, _ := s.layout("pid", "tasks")
	links, _ := s.layout("task_struct", "pid_links")
	link := s.Peek(ssa.KernelSpace, pid, tasks, types.WordSize)
	s.If(link, func() {
		s.Store(about, target.DescriptorPID, types.WordSize, s.taskID(sema.OpTID, s.Immediate(ssa.OpSub, link, links)))
	})
}

func (s snapshot) copySocket(about, sock *ssa.Value) {
	for _, field := range []struct {
		to   int
		name string
	}{
		{target.DescriptorFamily, "skc_family"}, {target.DescriptorLocalPort, "skc_num"}, {target.DescriptorRemotePort, "skc_dport"},
		{target.DescriptorLocal4, "skc_rcv_saddr"}, {target.DescriptorRemote4, "skc_daddr"},
		{target.DescriptorLocal6, "skc_v6_rcv_saddr"}, {target.DescriptorRemote6, "skc_v6_daddr"},
	} {
		if has, _ := s.Kernel.HasField("struct sock_common", field.name); has { // a kernel may be built without IPv6
			offset, size := s.layout("sock_common", field.name)
			s.Read(ssa.KernelSpace, s.Offset(about, field.to), s.Const(int64(size)), s.Immediate(ssa.OpAdd, sock, offset))
		}
	}
}
