// Floor does each of the benchmark's jobs with minimal hand-assembled BPF and a minimal reader. Its times are a
// lower bound for any tracer. Usage: floor JOB COMMAND...
//
// It traces one process only, counts no losses, and imports nothing of gtr.
package main

import (
	"bufio"
	"log"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// A job traces a command, which is stopped at its exec until the programs are attached.
type job struct {
	cmd  *exec.Cmd
	out  *bufio.Writer
	task *btf.Struct // If it is nil, programs call helpers to learn about the task.
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: floor JOB COMMAND...")
	}
	debug.SetGCPercent(-1) // Finalizers would close the maps and links.
	runtime.LockOSThread() // for ptrace
	j := &job{cmd: exec.Command(os.Args[2], os.Args[3:]...), out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	run := map[string]func(){
		"start":         func() { j.countByName(unix.SYS_LSEEK) },
		"count":         func() { j.readTypes(); j.countByName(unix.SYS_LSEEK) },
		"unnamed":       func() { j.countByName(unix.SYS_SYNC) },
		"latency":       func() { j.timeSyscall(unix.SYS_LSEEK) },
		"unnamed-span":  func() { j.timeSyscall(unix.SYS_SYNC) },
		"keys":          j.countByOffset,
		"uprobe":        j.countCalls,
		"span-indirect": func() { j.timeCalls("indirect") },
		"span-outer":    func() { j.timeCalls("outer") },
		"stacks":        j.countByStack,
		"print":         j.printEvents,
	}[os.Args[1]]
	if run == nil {
		log.Fatalf("there is no job %q", os.Args[1])
	}
	j.cmd.Stderr, j.cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Ptrace: true, Pdeathsig: syscall.SIGKILL}
	check(j.cmd.Start())
	must(unix.Wait4(j.cmd.Process.Pid, nil, 0, nil))
	run()
	check(j.out.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatalf("%+v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// readTypes loads the layout of task_struct, so that programs can read it directly. That makes each firing faster,
// but the start slower.
func (j *job) readTypes() { check(must(btf.LoadKernelSpec()).TypeByName("task_struct", &j.task)) }

func (j *job) release() { check(unix.PtraceDetach(j.cmd.Process.Pid)) }

func (j *job) runCommand() {
	j.release()
	check(j.cmd.Wait())
}

func newMap(typ ebpf.MapType, key, value, entries uint32) *ebpf.Map {
	return must(ebpf.NewMap(&ebpf.MapSpec{Type: typ, KeySize: key, ValueSize: value, MaxEntries: entries}))
}

// load loads a program. It adds a prologue that keeps the context in R6, and an exit with the label "end".
func load(spec ebpf.ProgramSpec, code ...asm.Instructions) *ebpf.Program {
	spec.License, spec.Instructions = "GPL", asm.Instructions{asm.Mov.Reg(asm.R6, asm.R1)}
	for _, part := range code {
		spec.Instructions = append(spec.Instructions, part...)
	}
	spec.Instructions = append(spec.Instructions, asm.Mov.Imm(asm.R0, 0).WithSymbol("end"), asm.Return())
	return must(ebpf.NewProgram(&spec))
}

// onEntry runs code at the entry of one of the command's system calls.
func (j *job) onEntry(number int32, code ...asm.Instructions) {
	prog := load(ebpf.ProgramSpec{Type: ebpf.RawTracepoint}, append([]asm.Instructions{entryOf(number), j.inCommand()}, code...)...)
	must(link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sys_enter", Program: prog}))
}

// onTyped attaches code to a BTF tracepoint, which is needed to load from the saved registers without a helper.
func (j *job) onTyped(tracepoint string, code ...asm.Instructions) {
	prog := load(ebpf.ProgramSpec{Type: ebpf.Tracing, AttachType: ebpf.AttachTraceRawTp, AttachTo: tracepoint}, code...)
	must(link.AttachTracing(link.TracingOptions{Program: prog}))
}

func (j *job) onFunction(name string, atReturn bool, code ...asm.Instructions) {
	file := must(link.OpenExecutable(j.cmd.Path))
	attach := file.UprobeMulti
	if atReturn {
		attach = file.UretprobeMulti
	}
	prog := load(ebpf.ProgramSpec{Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti}, code...)
	must(attach([]string{name}, prog, &link.UprobeMultiOptions{PID: uint32(j.cmd.Process.Pid)}))
}
