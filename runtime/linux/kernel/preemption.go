package kernel

import (
	"encoding/binary"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	ctypes "gtr/compiler/types"
)

// Preempts reports whether a task can be preempted while it runs kernel code, as under full
// and lazy preemption. If that cannot be found out, it reports true.
//
// The answer comes from an experiment, because nothing states it reliably. The mode is chosen
// at boot, lockdown hides the file that shows it, and recent kernels ignore preempt=none on
// their command line.
func Preempts() bool { return preempts() }

var preempts = sync.OnceValue(func() bool {
	var name unix.Utsname
	_ = unix.Uname(&name) // fails only for a bad pointer
	if !strings.Contains(unix.ByteSliceToString(name.Version[:]), "PREEMPT") {
		return false
	}
	// A trial shows no preemption if the reader has not gone to sleep yet, so there are
	// several.
	const trials = 3
	for range trials {
		if !finishesCallAfterWakeUp() {
			return true
		}
	}
	return false
})

// finishesCallAfterWakeUp adds to an eventfd twice in one system call, while a thread of a
// higher priority waits to read it on the same CPU. The reader gets both additions only if
// the kernel does not preempt the writer in between.
func finishesCallAfterWakeUp() bool {
	counter, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(counter) }()
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)

	reading, got := make(chan bool), make(chan uint64)
	go func() {
		sum := make([]byte, 8)
		onCPU(int(cpu), topPriority, func(placed bool) {
			if reading <- placed; placed {
				_, _ = unix.Read(counter, sum)
			}
		})
		got <- binary.NativeEndian.Uint64(sum)
	}()
	placed, one := <-reading, binary.NativeEndian.AppendUint64(nil, 1)
	onCPU(int(cpu), topPriority-1, func(alsoPlaced bool) {
		placed = placed && alsoPlaced
		if _, err := unix.Writev(counter, [][]byte{one, one}); err != nil {
			_, _ = unix.Write(counter, one)
		}
	})
	return <-got == 2 && placed
}

// onCPU calls run on one CPU at a real-time priority. If the kernel refuses either, it still
// calls run, with placed false.
func onCPU(cpu int, priority int32, run func(placed bool)) {
	atPriority(priority, func(raised bool) {
		var before, only unix.CPUSet
		only.Set(cpu)
		moved := raised && unix.SchedGetaffinity(0, &before) == nil && unix.SchedSetaffinity(0, &only) == nil
		if moved {
			defer func() { _ = unix.SchedSetaffinity(0, &before) }()
		}
		run(moved)
	})
}

// tryRawTracepoint reports whether programs on raw tracepoints can be preempted. A kernel that
// leaves preemption on for them disables migration instead, so a trial program reads its
// task's migration_disabled count. If the trial fails, the answer is yes.
func (k *Kernel) tryRawTracepoint() (preemptible bool) {
	if !k.target.KnowsTypes || CheckPrivileges() != nil || !Preempts() {
		return false
	}
	task, err := target.ParseType(k.types, "struct task_struct")
	if err != nil {
		return true
	}
	offset, err := ctypes.OffsetOf(task, "migration_disabled")
	if err != nil {
		return true
	}
	const unseen, unpinned = 0, 1
	seen, err := ebpf.NewMap(&ebpf.MapSpec{Name: "gtr_trial", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return true
	}
	defer func() { _ = seen.Close() }()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "gtr_trial", Type: ebpf.RawTracepoint, License: "GPL",
		Instructions: asm.Instructions{
			asm.FnGetCurrentTaskBtf.Call(), asm.LoadMem(asm.R1, asm.R0, int16(offset), asm.Half), asm.Add.Imm(asm.R1, unpinned),
			asm.LoadMapValue(asm.R2, seen.FD(), 0), asm.StoreMem(asm.R2, 0, asm.R1, asm.DWord),
			asm.Mov.Imm(asm.R0, 0), asm.Return(),
		},
	})
	if err != nil {
		return true
	}
	defer func() { _ = program.Close() }()
	// Attaching to a tracepoint soon after its last program was detached waits for an RCU
	// grace period. So the trial uses a tracepoint that scripts seldom need.
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: "task_rename", Program: program})
	if err != nil {
		return true
	}
	defer func() { _ = attached.Close() }()
	fireTaskRename()
	state := uint64(unseen)
	_ = Map{seen}.Lookup(uint32(0), &state)
	return state != unpinned
}

// fireTaskRename triggers the task_rename tracepoint, by renaming the calling thread to the
// name that it already has.
func fireTaskRename() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var name [16]byte
	for _, option := range []uintptr{unix.PR_GET_NAME, unix.PR_SET_NAME} {
		_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, option, uintptr(unsafe.Pointer(&name)), 0)
	}
}
