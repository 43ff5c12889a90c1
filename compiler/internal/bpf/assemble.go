// Package bpf turns optimised IR into instructions that the verifier accepts,
// from Linux 6.1 on.
//
// Each value has one location for its whole life: a register, a word of its
// function's stack, or a word of scratch memory. R1 and R2 hold nothing from one
// operation to the next. A program that the stack cannot serve claims one of its
// CPU's pieces of scratch memory, and keeps the address in R9.
package bpf

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// Options say what a program is assembled for.
type Options struct {
	// Name is unique in the object, and has at most 11 characters. It starts the
	// names of the program's symbols and of its scratch map.
	Name string
	// CPUs is the number of possible CPUs.
	CPUs int
	// Result is what the program returns when OpClaim finds no scratch memory.
	Result int64
	// Shared is set for a program that tasks can be preempted in, or sleep in, while others
	// enter it. It is the scratch memory of all such programs, from NewSharedScratch.
	Shared *object.Map
}

// Code is an assembled program.
type Code struct {
	Instructions asm.Instructions
	// Sources has the script's text behind each instruction.
	Sources []diag.Span
	// Scratch is a Private map that the instructions refer to, or nil. It may be Options.Shared.
	Scratch *object.Map
}

// Assemble translates a program that ssa.Optimize has left. Past a size limit,
// its error is a *diag.Error.
func Assemble(p *ssa.Program, o Options) (*Code, error) {
	u, err := survey(p)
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
	code := &Code{Instructions: e.instructions, Sources: e.sources, Scratch: e.scratchMap}
	if err := checkCode(code); err != nil {
		return nil, err
	}
	return code, nil
}
