package main

import (
	"runtime"
	"testing"

	"github.com/cilium/ebpf"

	"gtr/internal/guest"
)

// TestLargeMachine boots a kernel that allows for 256 CPUs, of which two are there.
func TestLargeMachine(t *testing.T) {
	const cpus = 256
	switch {
	case guest.Current() != "" && ebpf.MustPossibleCPU() == cpus:
		runFiles(t, []string{"testdata/large/memory.txtar", "testdata/run/drain.txtar"})
	case !*everywhere || guest.Current() != "" || runtime.GOARCH != "amd64":
		t.Skip("needs an x86-64 host, and -all")
	default:
		m := guest.Machine{Kernel: guest.Kernels()[0], PossibleCPUs: cpus}
		m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestLargeMachine$", "-test.parallel=1"}})
	}
}
