// Package compiler turns probe functions into BPF programs.
package compiler

import (
	"errors"

	"gtr/compiler/capture"
	"gtr/compiler/object"
)

// A Batch is the probes that are attached together, all or none.
type Batch struct {
	// Number tells this batch's records from those of others.
	Number int
	Probes []*capture.Probe // in the script's order
}

// Compile checks and compiles a batch. Its error is one of package diag's.
func Compile(setting object.Setting, batch Batch) (*object.Object, error) {
	return nil, errors.New("the compiler is being written")
}

// CompileScope returns the programs that keep the ScopeBits up to date for a
// process's scope. They must run before the target can start a thread or process.
func CompileScope(setting object.Setting) (*object.Object, error) {
	return nil, errors.New("the compiler is being written")
}
