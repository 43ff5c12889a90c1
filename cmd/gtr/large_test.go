package main

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/cilium/ebpf"

	"gtr/internal/guest"
)

// TestLargeMachine boots a kernel with 256 possible CPUs, of which two are present.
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

// TestManyThreads runs the tools that keep a key for each thread.
func TestManyThreads(t *testing.T) {
	switch {
	case !*everywhere || runtime.GOARCH != "amd64":
		t.Skip("needs x86-64, and -all")
	case guest.Current() != "":
		findCauses(t)
		runFiles(t, []string{"testdata/large/threads.txtar"})
	default:
		cause := filepath.Join(buildCauses(t), "cause")
		for _, k := range []guest.Kernel{guest.Kernels()[0], guest.Newest()} {
			t.Run(k.Name, func(t *testing.T) {
				m := guest.Machine{Kernel: k, Tools: []string{cause}}
				m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestManyThreads$", "-all"}})
			})
		}
	}
}
