package bpf

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/dsl/diag"
)

// A listing is a list of instructions under construction.
type listing struct {
	instructions asm.Instructions
	sources      []diag.Span
	at           diag.Span // the source of the instructions that are appended now
	jumps        []jump
}

// A label is the index of an instruction, once it is bound.
type label struct{ index int }

type jump struct {
	index int
	to    *label
}

func (l *listing) add(instructions ...asm.Instruction) {
	for _, ins := range instructions {
		l.instructions, l.sources = append(l.instructions, ins), append(l.sources, l.at)
	}
}

func (l *listing) bind(to *label) { to.index = len(l.instructions) }

func (l *listing) branch(ins asm.Instruction, to *label) {
	l.jumps = append(l.jumps, jump{len(l.instructions), to})
	l.add(ins)
}

func (l *listing) jump(to *label) { l.branch(asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}, to) }

func (l *listing) jumpIf(op asm.JumpOp, r asm.Register, n int32, to *label) {
	l.branch(asm.Instruction{OpCode: op.Op(asm.ImmSource), Dst: r, Constant: int64(n)}, to)
}

// resolveJumps sets the offsets of jumps, and checks their range. The library would silently
// truncate them to 16 bits.
func (l *listing) resolveJumps() error {
	// Where each instruction starts, now and after the kernel has rewritten the program.
	starts, rewritten := make([]int, len(l.instructions)+1), make([]int, len(l.instructions)+1)
	for i, ins := range l.instructions {
		size := int(ins.Size() / asm.InstructionSize)
		starts[i+1], rewritten[i+1] = starts[i]+size, rewritten[i]+size+growth(ins)
	}
	for _, j := range l.jumps {
		if rewritten[j.to.index]-rewritten[j.index] > maxJump {
			return tooLarge(sourceNear(l.sources, j.index), "from here it jumps over more than the kernel's limit of %d instructions", maxJump).
				WithHint(ssa.LessCodeHint)
		}
		l.instructions[j.index].Offset = int16(starts[j.to.index] - starts[j.index+1])
	}
	return nil
}

// growth returns the most instructions that the kernel adds when it rewrites this one.
func growth(ins asm.Instruction) int {
	switch op := ins.OpCode; {
	case ins.IsBuiltinCall() && (ins.Constant == int64(asm.FnMapLookupElem) || ins.Constant == int64(asm.FnLoop)):
		return 20
	case ins.IsBuiltinCall():
		return 6
	case op.Class().IsALU() && (op.ALUOp() == asm.Div || op.ALUOp() == asm.Mod):
		return 8
	case op.Class() == asm.LdXClass && ins.Src != asm.RFP && ins.Src != scratchBase:
		return 3 // it may be a field of the context
	}
	return 0
}
