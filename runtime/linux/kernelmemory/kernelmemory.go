// Package kernelmemory reads the running kernel's memory for host code.
//
// It runs a small BPF program on demand, which is attached to nothing. So it needs the same
// privileges as a probe, and can do no more harm than one: a bad address only makes the read fail.
// /proc/kcore would need more privileges, and many kernels lack it. The package may import kernel and
// the compiler's types.
package kernelmemory

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// chunk is the most that one run of the program reads.
const chunk = 16 << 10

// A Reader reads the kernel's memory. It is not safe for concurrent use. The ebpf library releases
// its program and its map when it is collected.
type Reader struct {
	program *ebpf.Program
	// buffer is mapped, since a system call on a map can make the kernel skip other programs.
	buffer *ebpf.Memory
}

// A request is the program's context.
type request struct {
	Address, Size uint64
	Action        action
}

// An action is what the program puts in the buffer.
type action uint64

const (
	readBytes action = iota
	readText
	ownTask
)

// Open loads the program.
func Open() (*Reader, error) {
	if err := kernel.CheckPrivileges(); err != nil {
		return nil, err
	}
	buffer, err := ebpf.NewMap(&ebpf.MapSpec{Name: "gtr_read", Type: ebpf.Array, KeySize: 4, ValueSize: chunk, MaxEntries: 1, Flags: unix.BPF_F_MMAPABLE})
	if err != nil {
		return nil, explain(err)
	}
	defer func() { _ = buffer.Close() }() // The program and the mapping keep it alive.
	r := &Reader{}
	if r.buffer, err = buffer.Memory(); err != nil {
		return nil, explain(err)
	}
	r.program, err = ebpf.NewProgram(&ebpf.ProgramSpec{Name: "gtr_read", Type: ebpf.RawTracepoint, License: "GPL", Instructions: asm.Instructions{
		asm.LoadMem(asm.R3, asm.R1, 0, asm.DWord),
		asm.LoadMem(asm.R2, asm.R1, 8, asm.DWord),
		asm.LoadMem(asm.R4, asm.R1, 16, asm.DWord),
		asm.LoadMapValue(asm.R1, buffer.FD(), 0),
		asm.Mov.Imm(asm.R0, -1),
		asm.JGT.Imm(asm.R2, chunk, "end"),
		asm.JEq.Imm(asm.R4, int32(readText), "text"),
		asm.JEq.Imm(asm.R4, int32(ownTask), "task"),
		asm.FnProbeReadKernel.Call(),
		asm.Return(),
		asm.FnProbeReadKernelStr.Call().WithSymbol("text"),
		asm.Return(),
		asm.Mov.Reg(asm.R6, asm.R1).WithSymbol("task"),
		asm.FnGetCurrentTask.Call(),
		asm.StoreMem(asm.R6, 0, asm.R0, asm.DWord),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return().WithSymbol("end"),
	}})
	if err != nil {
		return nil, explain(err)
	}
	return r, nil
}

func explain(err error) error {
	if short := kernel.Shortage("read the kernel's memory", err, ""); short != nil {
		return short
	}
	if _, isRefused := errors.AsType[*ebpf.VerifierError](err); isRefused || errors.Is(err, unix.EPERM) {
		why := kernel.WhyForbidden()
		return &diag.MachineError{Problem: "cannot read the kernel's memory: " + why.Problem, Remedy: why.Remedy}
	}
	return fmt.Errorf("cannot read the kernel's memory: %w", err)
}

// run fills the start of to, and returns the helper's status.
func (r *Reader) run(to []byte, address uint64, what action) (status int) {
	result, err := r.program.Run(&ebpf.RunOptions{Context: request{address, uint64(len(to)), what}})
	if err != nil || int32(result) < 0 {
		return -1
	}
	if _, err := r.buffer.ReadAt(to, 0); err != nil {
		return -1
	}
	return int(result)
}

// Read fills a slice from an address, and reports whether it could.
func (r *Reader) Read(to []byte, address uint64) bool {
	for done := 0; done < len(to); done += chunk {
		if r.run(to[done:min(done+chunk, len(to))], address+uint64(done), readBytes) < 0 {
			return false
		}
	}
	return true
}

// OwnTask returns the address of the task_struct of one of gtr's threads, or 0.
func (r *Reader) OwnTask() uint64 {
	var word [types.WordSize]byte
	r.run(word[:], 0, ownTask)
	return binary.LittleEndian.Uint64(word[:])
}

// Text reads a C string of at most types.MaxString + 1 bytes, or its first most bytes.
func (r *Reader) Text(address uint64, most int) (text []byte, ok bool) {
	text = make([]byte, most+1)
	withNUL := r.run(text, address, readText)
	return text[:max(withNUL-1, 0)], withNUL > 0
}

// Copy makes the same types.Copy as a probe's deref does, and reports whether the address itself
// could be read.
func (r *Reader) Copy(form *types.Form, address uint64) (data []byte, ok bool) {
	data = make([]byte, form.CopySize())
	binary.LittleEndian.PutUint64(data, address)
	form.Root().Walk(func(pointer types.Part) {
		size, isFollowed := pointer.Reach()
		if !isFollowed {
			return
		}
		// The kernel has no Go strings or slices, whose lengths would matter here.
		to, from, isRead := data[pointer.Target():][:size], binary.LittleEndian.Uint64(data[pointer.Bit/8:]), false
		if from != 0 && pointer.Kind == types.FormText {
			isRead = r.run(to, from, readText) > 0
		} else if from != 0 {
			isRead = r.Read(to, from)
		}
		if isRead {
			data[pointer.Area] = 1
		} else {
			clear(to)
		}
	})
	return data, data[form.Root().Area] == 1
}
