package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A sample or a context switch can find a thread in the middle of a uprobe's trap. Its registers then point into a page of
// the kernel's making, or just past a breakpoint. The code here turns them into the registers that the program would have.

// trapWalk is the state of a walk that may start in a uprobe's trap.
type trapWalk struct {
	// stepped is the address of the copy of a probed instruction that the thread is single-stepping, or 0.
	stepped cell
	// rewound is 1 while the walk assumes that the instruction under a breakpoint has not run yet.
	rewound cell
}

// beginInTrap costs one read in a thread that has never hit a uprobe.
func (w *walk) beginInTrap() {
	if w.Hook.InUserCode() || !w.hasField("task_struct", "utask") {
		return
	}
	w.trap = &trapWalk{stepped: w.newCell(w.Const(0)), rewound: w.newCell(w.Const(0))}
	task := w.uprobeTask()
	w.If(task, func() {
		w.trap.stepped.set(w.Field(task, "uprobe_task", "xol_vaddr"))
		done := w.NewBlock()
		if w.onAMD64() {
			w.leaveTrampoline(task, done)
			w.rewindBreakpoint(done)
		} else {
			// The trampoline is one breakpoint, and a breakpoint leaves the program counter where it is.
			w.leaveSteppedCopy()
			w.noticeUnsetFramePointer(done)
		}
		w.Start(done)
	})
}

// noticeUnsetFramePointer takes the caller from the link register if arm64's next instruction sets the frame pointer.
// The unwind table does not tell that instruction from the later ones. A thread is seldom found there, except after a trap
// at the function's entry.
func (w *walk) noticeUnsetFramePointer(done *ssa.Block) {
	const addSPToFP, exceptImmediate = 0x910003fd, 0xffc003ff
	instruction := w.Immediate(ssa.OpAnd, w.userWords(w.ip.get(), 1, done)(0), exceptImmediate)
	w.If(w.Immediate(ssa.OpEq, instruction, addSPToFP), func() { w.known.set(w.Const(int64(object.RuleInLink))) })
}

// leaveTrampoline jumps to done if the thread is past the first instruction of the uretprobe trampoline. That is either
// an int3, or three pushes, a system call, two pops and a ret. The system call takes the kernel's record of the call, and
// stores the return address over the first register that was pushed.
func (w *walk) leaveTrampoline(task *ssa.Value, done *ssa.Block) {
	const afterSyscall, atRet, pushed = 13, 16, 3 * types.WordSize
	start, sp := w.trampoline(), w.sp.get()
	offset := w.Binary(ssa.OpSub, w.ip.get(), start)
	isBelow := func(v *ssa.Value, limit int64) *ssa.Value { return w.Binary(ssa.OpULt, v, w.Const(limit)) }
	w.If(w.Binary(ssa.OpAnd, w.Immediate(ssa.OpNe, offset, 0), isBelow(offset, atRet+1)), func() {
		pending := w.Field(task, "uprobe_task", "return_instances")
		callers := w.Immediate(ssa.OpAdd, w.Field(pending, "return_instance", "stack"), types.WordSize)
		notTaken := w.Binary(ssa.OpAnd, isBelow(offset, afterSyscall+1), isBelow(w.Binary(ssa.OpSub, callers, sp), pushed+1))
		w.If(notTaken, func() {
			w.ip.set(start)
			w.sp.set(callers)
			w.Jump(done)
		})
		w.JumpIf(isBelow(offset, afterSyscall), done)
		pops := w.Binary(ssa.OpAdd, isBelow(offset, afterSyscall+1), isBelow(offset, atRet))
		slot := w.Binary(ssa.OpAdd, sp, w.Immediate(ssa.OpMul, pops, types.WordSize))
		w.returnTo(w.userWords(slot, 1, done)(0), done)
		w.sp.set(w.Immediate(ssa.OpAdd, slot, types.WordSize))
		w.Jump(done)
	})
}

// rewindBreakpoint moves back to an int3 that the thread is just past. That matters if the int3 covers a push or a ret,
// which have one byte. The thread is at the same address once the push has run, so retryPastBreakpoint may undo this.
func (w *walk) rewindBreakpoint(done *ssa.Block) {
	const int3, functionAlignment = 0xcc, 16
	// Compilers also pad the room before a function with int3.
	w.JumpIf(w.Not(w.Immediate(ssa.OpAnd, w.ip.get(), functionAlignment-1)), done)
	before := w.Immediate(ssa.OpSub, w.ip.get(), 1)
	w.JumpIf(w.Immediate(ssa.OpNe, w.bits(w.userWords(before, 1, done)(0), 0, 8), int3), done)
	w.ip.set(before)
	w.trap.rewound.set(w.Const(1))
}

// retryPastBreakpoint starts the walk again from the thread's own registers, if rewinding has led to no caller.
func (w *walk) retryPastBreakpoint() {
	if w.trap == nil || !w.onAMD64() {
		return
	}
	hasCaller := w.Immediate(ssa.OpNe, w.lastRule.get(), int64(object.RuleOutermost))
	failed := w.Binary(ssa.OpAnd, hasCaller, w.Immediate(ssa.OpEq, w.count.get(), 1))
	w.If(w.Binary(ssa.OpAnd, w.trap.rewound.get(), failed), func() {
		for _, c := range []cell{w.trap.rewound, w.count, w.outcome, w.returns, w.bxSavedAt} {
			c.set(w.Const(0))
		}
		w.ip.set(w.register("ip"))
		w.sp.set(w.register("sp"))
		w.fp.set(w.register("bp"))
		w.Return(0)
	})
}

// leaveSteppedCopy replaces an address in the copy of a probed instruction with that in the original. It can be a return
// address too, if the instruction is a call.
func (w *walk) leaveSteppedCopy() {
	if w.trap == nil {
		return
	}
	const longestInstruction = 15
	stepped := w.trap.stepped.get()
	w.If(stepped, func() {
		offset := w.Binary(ssa.OpSub, w.ip.get(), stepped)
		w.If(w.Binary(ssa.OpULe, offset, w.Const(longestInstruction)), func() {
			w.ip.set(w.Binary(ssa.OpAdd, w.Field(w.uprobeTask(), "uprobe_task", "vaddr"), offset))
		})
	})
}
