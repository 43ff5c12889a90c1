// Package bpf is the back end. It translates the optimised intermediate form to instructions that
// the verifier accepts, from Linux 6.1 on.
//
// Assemble analyses the program (analyze.go and liveness.go), allocates registers and memory
// (registers.go and frame.go), and then selects instructions (emit.go and control.go). Each value
// has one location for its whole life: a register, a word of its function's stack, or a word of
// scratch memory. R1 and R2 are temporaries, and hold nothing from one operation to the next.
//
// Scratch memory is a map value that extends the kernel's 512-byte stack. A program that needs it
// claims a piece at its start, and keeps the address in R9 (scratch.go).
//
// The package imports ssa and the compiler's public packages, and knows nothing of Lua.
package bpf

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// Options say what a program is assembled for.
type Options struct {
	// Name is unique in the object, and has at most 11 characters. It is the prefix of the names of
	// the program's symbols and of its scratch map.
	Name string
	// CPUs is the number of possible CPUs.
	CPUs int
	// Result is what the program returns when OpClaim finds no scratch memory.
	Result int64
	// Shared is set for a program in which a task can sleep or be preempted while other tasks enter
	// it. It is the scratch memory of all such programs, and comes from NewSharedScratch.
	Shared *object.Map
}

// Code is an assembled program.
type Code struct {
	Instructions asm.Instructions
	// Sources has the part of the script that each instruction comes from.
	Sources []diag.Span
	// Scratch is a Private map that the instructions refer to, or nil. It may be Options.Shared.
	Scratch *object.Map
	// ScratchSize is how many bytes of each of its values they use. The caller must make the values
	// of a shared map that large.
	ScratchSize int
}

// Assemble translates a program that has been through ssa.Optimize. If the program is past a size
// limit, the error is a *diag.Error.
func Assemble(p *ssa.Program, o Options) (*Code, error) {
	u, err := analyze(p)
	if err != nil {
		return nil, err
	}
	if err := checkShape(u); err != nil {
		return nil, err
	}
	f, err := planFrame(u)
	if err != nil {
		return nil, err
	}
	e := emitter{unit: u, frame: f, options: o, scratchMap: f.scratchMap(o)}
	for _, fn := range u.functions {
		e.function(fn)
	}
	return e.finish()
}

// finish resolves the jumps, and checks the limits that depend on the instructions.
func (e *emitter) finish() (*Code, error) {
	if err := e.resolveJumps(); err != nil {
		return nil, err
	}
	code := &Code{Instructions: e.instructions, Sources: e.sources, Scratch: e.scratchMap, ScratchSize: e.scratchSize}
	if err := checkCode(code); err != nil {
		return nil, err
	}
	return code, nil
}
