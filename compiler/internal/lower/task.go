package lower

import (
	"fmt"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// maxNamespaceDepth is how deep gtr's own pid namespace may be nested.
const maxNamespaceDepth = 8

// layout returns where a field is in one of the kernel's structs. With no path,
// it returns the struct's size.
func (u *Unit) layout(name string, path ...string) (offset int64, size int) {
	typ, err := target.ParseType(u.Kernel.Types, "struct "+name)
	for _, field := range path {
		m, found := types.FindMember(typ, field)
		if !found && err == nil {
			err = &diag.MachineError{
				Problem: fmt.Sprintf("this kernel's struct %s has no %s, which gtr needs", name, strings.Join(path, ".")),
				Remedy:  "if you gave --btf, check that the file is this kernel's",
			}
		}
		typ, offset = m.Type, offset+int64(m.Offset.Bytes())
	}
	if err == nil {
		size, err = btf.Sizeof(typ)
	}
	if err != nil {
		if u.err == nil {
			u.err = err
		}
		return 0, types.WordSize
	}
	return offset, size
}

// Field reads an integer or a pointer from one of the kernel's structs; 0 if it cannot.
func (p *Program) Field(object *ssa.Value, typ string, path ...string) *ssa.Value {
	offset, size := p.layout(typ, path...)
	return p.Peek(ssa.KernelSpace, object, offset, size)
}

// Container returns the address of the kernel's struct that has a member at an address.
func (p *Program) Container(member *ssa.Value, typ string, path ...string) *ssa.Value {
	offset, _ := p.layout(typ, path...)
	return p.Immediate(ssa.OpSub, member, offset)
}

// Task returns the address of the current task.
func (p *Program) Task() *ssa.Value {
	if p.subject != nil {
		return p.subject
	}
	return p.Query(asm.FnGetCurrentTask)
}

// OwnInteger reads a field of the current task that is no pointer.
func (p *Program) OwnInteger(path ...string) *ssa.Value {
	return p.ownWord(p.layout("task_struct", path...))
}

func (p *Program) ownWord(offset int64, size int) *ssa.Value {
	if p.Kernel.KnowsTypes && p.subject == nil {
		return p.TypedField(ssa.CurrentTask, offset, size)
	}
	return p.Peek(ssa.KernelSpace, p.Task(), offset, size)
}

// ownFlag reads a one-bit field of the current task. The result is 0 if the bit is clear, or if
// this kernel has no such field.
func (p *Program) ownFlag(name string) *ssa.Value {
	task, _ := target.ParseType(p.Kernel.Types, "struct task_struct")
	m, found := types.FindMember(task, name)
	if !found {
		return p.Const(0)
	}
	return p.Immediate(ssa.OpAnd, p.Peek(ssa.KernelSpace, p.Task(), int64(m.Offset.Bytes()), 1), 1<<(m.Offset%8))
}

// avoidsHelpers reports whether to load ids and names directly from the task, and not through a
// helper. That is faster, but makes gtr read the kernel's BTF, so it is done only on hooks that
// need the BTF anyway.
func (p *Program) avoidsHelpers() bool { return p.Kernel.KnowsTypes && p.Hook.IsSyscall() }

// Identify must be called before PID and TID, on every path that leads to them. In a nested pid
// namespace the ids take a search, which Identify does once.
func (p *Program) Identify() {
	if p.Kernel.PIDNamespace.Nested {
		p.pid, p.tid = p.taskID(sema.OpPID, p.Task()), p.ThreadID(p.Task())
	}
}

// IdentifyAs is Identify for a program that is about another task than the one it runs in. That
// task, which may be 0, counts as the current one from here on.
func (p *Program) IdentifyAs(task *ssa.Value) {
	p.subject, p.pid, p.tid = task, p.taskID(sema.OpPID, task), p.ThreadID(task)
}

// PID returns the current process's id in gtr's pid namespace, or 0.
func (p *Program) PID() *ssa.Value {
	if p.pid != nil {
		return p.pid
	}
	if p.avoidsHelpers() {
		return p.OwnInteger("tgid")
	}
	return p.Immediate(ssa.OpShr, p.Query(asm.FnGetCurrentPidTgid), 32)
}

// TID returns the current thread's id in gtr's pid namespace, or 0.
func (p *Program) TID() *ssa.Value {
	if p.tid != nil {
		return p.tid
	}
	if p.avoidsHelpers() {
		return p.OwnInteger("pid")
	}
	return p.Extend(p.Query(asm.FnGetCurrentPidTgid), 32, false)
}

func (p *Program) currentID(op sema.Op) *ssa.Value {
	if p.subject != nil {
		return p.taskID(op, p.subject)
	}
	switch op {
	case sema.OpPID:
		return p.PID()
	case sema.OpTID:
		return p.TID()
	case sema.OpUID:
		return p.Extend(p.Query(asm.FnGetCurrentUidGid), 32, false)
	case sema.OpGID:
		return p.Immediate(ssa.OpShr, p.Query(asm.FnGetCurrentUidGid), 32)
	case sema.OpCgroup:
		return p.Query(asm.FnGetCurrentCgroupId)
	case sema.OpThreadStart:
		return p.OwnInteger("start_time")
	}
	return p.taskID(op, p.Task())
}

func (p *Program) taskID(op sema.Op, task *ssa.Value) *ssa.Value {
	field := func(name string) *ssa.Value { return p.Field(task, "task_struct", name) }
	switch op {
	case sema.OpTID:
		return p.ThreadID(task)
	case sema.OpThreadStart:
		return field("start_time")
	case sema.OpProcessStart:
		return p.taskID(sema.OpThreadStart, field("group_leader"))
	case sema.OpPPID:
		return p.taskID(sema.OpPID, field("real_parent"))
	case sema.OpUID:
		return p.Field(field("real_cred"), "cred", "uid")
	case sema.OpGID:
		return p.Field(field("real_cred"), "cred", "gid")
	case sema.OpCgroup:
		return p.IDOfCgroup(p.CgroupOf(task))
	}
	if p.Kernel.PIDNamespace.Nested {
		return p.ThreadID(field("group_leader"))
	}
	return field("tgid")
}

// ThreadID returns a task's id in gtr's pid namespace, or 0.
func (p *Program) ThreadID(task *ssa.Value) *ssa.Value {
	if !p.Kernel.PIDNamespace.Nested {
		return p.Field(task, "task_struct", "pid")
	}
	// A struct pid has one number for each namespace from the root down to its own.
	pid, done := p.Field(task, "task_struct", "thread_pid"), p.NewScalarBlock(1)
	deepest := p.Field(pid, "pid", "level")
	numbers, _ := p.layout("pid", "numbers")
	_, size := p.layout("upid")
	for level := int64(1); level <= maxNamespaceDepth; level++ {
		p.JumpIf(p.Immediate(ssa.OpULt, deepest, level), done, p.Const(0))
		number := p.Immediate(ssa.OpAdd, pid, numbers+level*int64(size))
		inode := p.Field(p.Field(number, "upid", "ns"), "pid_namespace", "ns", "inum")
		p.JumpIf(p.Immediate(ssa.OpEq, inode, int64(p.Kernel.PIDNamespace.Inode)), done, p.Field(number, "upid", "nr"))
	}
	p.If(p.Binary(ssa.OpULt, p.Const(maxNamespaceDepth), deepest), func() {
		p.Count(object.Counter{Cause: object.Skipped, What: fmt.Sprintf("a task's pid namespace is more than %d deep, where gtr does not look for its own", maxNamespaceDepth)})
	})
	p.Start(done, p.Const(0))
	return done.Params[0]
}

// The lowest and the highest bit of each byte, for working on all the bytes of a word at once.
const ones, highs = 0x0101010101010101, ^0x7f7f7f7f7f7f7f7f

// writeComm stores the current task's command name, and returns its length.
func (p *Program) writeComm(to memoryRef) *ssa.Value {
	read := func(i int) *ssa.Value { return p.Load(to.base, to.offset+i, types.WordSize) }
	byFields := p.avoidsHelpers() || p.subject != nil
	if byFields {
		offset, _ := p.layout("task_struct", "comm")
		read = func(i int) *ssa.Value { return p.ownWord(offset+int64(i), types.WordSize) }
	} else {
		p.zero(to, object.CommSize) // on 6.1 the helper does not pad
		p.Call(asm.FnGetCurrentComm, p.pointer(to), p.Const(object.CommSize))
	}
	unended, marks := p.Const(-1), p.Const(0)
	for i := 0; i < object.CommSize; i += types.WordSize {
		word := read(i)
		// Old bytes may follow the NUL while another thread renames this one.
		name := p.Binary(ssa.OpAnd, unended, p.beforeNUL(word))
		if byFields {
			p.Store(to.base, to.offset+i, types.WordSize, p.Binary(ssa.OpAnd, word, name))
		}
		unended, marks = p.sign(name), p.Binary(ssa.OpAdd, marks, p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, name, 7), ones))
	}
	// Each byte of the name has left a 1, and a multiplication adds them up in the top byte.
	return p.Immediate(ssa.OpShr, p.Immediate(ssa.OpMul, marks, ones), 56)
}

// beforeNUL returns a mask of the bits below the top bit of a word's first NUL byte. If the word
// has no NUL, all bits are set.
func (p *Program) beforeNUL(word *ssa.Value) *ssa.Value {
	// borrowed has the bits that a subtraction turns from 0 to 1.
	borrowed := func(from *ssa.Value, amount int64) *ssa.Value {
		return p.Binary(ssa.OpAnd, p.Immediate(ssa.OpSub, from, amount), p.Immediate(ssa.OpXor, from, -1))
	}
	return borrowed(p.Immediate(ssa.OpAnd, borrowed(word, ones), highs), 1)
}

func (f *function) comm(n *sema.Node) value {
	t := n.Type
	if len(n.Args) > 0 {
		offset, _ := f.layout("task_struct", "comm")
		return f.readChars(t, ssa.KernelSpace, f.Immediate(ssa.OpAdd, f.word(n, 0), offset))
	}
	v := f.buffer(t, f.NewSlot(t.Cap), f.Const(0), f.Const(0))
	v.word = f.writeComm(memoryRef{v.data, 0})
	return v
}
