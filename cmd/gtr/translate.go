package main

import (
	"errors"

	"gtr/compiler/cdef"
	"gtr/dsl/diag"
	"gtr/runtime/cli/host"
)

// A btScript is a program in bpftrace's language, with all from the command line that its translation depends on.
type btScript struct {
	file   *diag.File
	params []string // $1 and on
	btSettings
	readHeader cdef.HeaderReader
	quiet      bool
	// kernelEverywhere says that probes in the kernel fire in every process, although there is a command.
	kernelEverywhere bool
}

var errNoTranslator = errors.New("this build of gtr cannot translate bpftrace's language")

// translate returns the Lua that does what the bpftrace script does.
func (call *invocation) translate(*host.Host) (*diag.File, error) { return nil, errNoTranslator }

// attachPoints returns a script's attach points as they are written.
func attachPoints(*btScript) ([]string, error) { return nil, errNoTranslator }
