package main

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// These are offsets in x86-64's struct pt_regs.
const (
	secondArgument = 104
	callNumber     = 120
)

// key is where on the stack a map's key is built.
const key = -16

func entryOf(number int32) asm.Instructions {
	return asm.Instructions{asm.LoadMem(asm.R1, asm.R6, 8, asm.DWord), asm.JNE.Imm(asm.R1, number, "end")}
}

func returnOf(number int32) asm.Instructions {
	return append(register(asm.R1, callNumber), asm.JNE.Imm(asm.R1, number, "end"))
}

func register(to asm.Register, offset int16) asm.Instructions {
	return asm.Instructions{asm.LoadMem(to, asm.R6, 0, asm.DWord), asm.LoadMem(to, to, offset, asm.DWord)}
}

// inCommand returns code that ends the program unless the current process is the command. It leaves the pid in R0,
// and the task in R7 if readTypes has been called.
func (j *job) inCommand() asm.Instructions {
	if j.task != nil {
		return asm.Instructions{
			asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R7, asm.R0), asm.LoadMem(asm.R0, asm.R7, j.offsetOf("tgid"), asm.Word),
			asm.JNE.Imm(asm.R0, int32(j.cmd.Process.Pid), "end"),
		}
	}
	return asm.Instructions{asm.FnGetCurrentPidTgid.Call(), asm.RSh.Imm(asm.R0, 32), asm.JNE.Imm(asm.R0, int32(j.cmd.Process.Pid), "end")}
}

func (j *job) offsetOf(field string) int16 {
	i := slices.IndexFunc(j.task.Members, func(m btf.Member) bool { return m.Name == field })
	return int16(j.task.Members[i].Offset.Bytes())
}

func (j *job) commAsKey() (code asm.Instructions) {
	if j.task == nil {
		return append(stackAddress(asm.R1, key), asm.Mov.Imm(asm.R2, 16), asm.FnGetCurrentComm.Call())
	}
	for _, word := range []int16{0, 8} {
		code = append(code, asm.LoadMem(asm.R1, asm.R7, j.offsetOf("comm")+word, asm.DWord), asm.StoreMem(asm.RFP, key+word, asm.R1, asm.DWord))
	}
	return code
}

func stackAddress(to asm.Register, offset int32) asm.Instructions {
	return asm.Instructions{asm.Mov.Reg(to, asm.RFP), asm.Add.Imm(to, offset)}
}

func keyFrom(r asm.Register) asm.Instructions {
	return asm.Instructions{asm.StoreMem(asm.RFP, key, r, asm.DWord)}
}

func onKey(m *ebpf.Map, helper asm.BuiltinFunc) asm.Instructions {
	return append(stackAddress(asm.R2, key), asm.LoadMapPtr(asm.R1, m.FD()), helper.Call())
}

// increment adds 1 to the key's count in a per-CPU map, and ends the program.
func increment(m *ebpf.Map) asm.Instructions {
	code := append(onKey(m, asm.FnMapLookupElem), asm.Mov.Imm(asm.R1, 1), asm.JEq.Imm(asm.R0, 0, "new"),
		asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord), asm.Add.Imm(asm.R1, 1), asm.StoreMem(asm.R0, 0, asm.R1, asm.DWord), asm.Ja.Label("end"),
		asm.StoreMem(asm.RFP, key-8, asm.R1, asm.DWord).WithSymbol("new"), asm.Mov.Imm(asm.R4, 0))
	return append(append(code, stackAddress(asm.R3, key-8)...), onKey(m, asm.FnMapUpdateElem)...)
}

// A stopwatch times one thread's calls into a histogram of powers of two.
type stopwatch struct{ started, buckets *ebpf.Map }

func newStopwatch() stopwatch {
	return stopwatch{newMap(ebpf.Array, 4, 8, 1), newMap(ebpf.PerCPUArray, 4, 8, 64)}
}

func (s stopwatch) start() asm.Instructions {
	return asm.Instructions{asm.FnKtimeGetNs.Call(), asm.LoadMapValue(asm.R1, s.started.FD(), 0), asm.StoreMem(asm.R1, 0, asm.R0, asm.DWord)}
}

func (s stopwatch) stop() asm.Instructions {
	code := asm.Instructions{
		asm.FnKtimeGetNs.Call(), asm.LoadMapValue(asm.R1, s.started.FD(), 0), asm.LoadMem(asm.R1, asm.R1, 0, asm.DWord),
		asm.Sub.Reg(asm.R0, asm.R1), asm.Mov.Imm(asm.R1, 0),
	}
	for step := int32(16); step > 0; step /= 2 {
		next := fmt.Sprint("after", step)
		code = append(code, asm.JLT.Imm(asm.R0, 1<<step, next), asm.RSh.Imm(asm.R0, step), asm.Add.Imm(asm.R1, step), asm.Mov.Reg(asm.R2, asm.R1).WithSymbol(next))
	}
	return append(append(code, keyFrom(asm.R1)...), increment(s.buckets)...)
}
