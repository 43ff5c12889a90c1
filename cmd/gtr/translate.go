package main

import (
	"os"

	"gtr/compiler/cdef"
	"gtr/dsl/bpftrace"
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

// translate returns the Lua that does what the bpftrace script does. A translation that is to be kept takes its
// parameters when it runs, unless they are given now, and whoever runs it decides what is safe.
func (call *invocation) translate(h *host.Host, toKeep bool) (*diag.File, error) {
	bt := call.script.bt
	return h.Translate(bt.file, bt.readHeader, bpftrace.Options{
		Params: bt.params, OpenParams: toKeep && bt.params == nil, Includes: bt.includes, Getenv: os.Getenv,
		HasCommand: call.argv != nil, KernelEverywhere: bt.kernelEverywhere,
		Unsafe: call.unsafe || toKeep, Quiet: bt.quiet || bt.dryRun, NoWarnings: bt.noWarnings,
	})
}
