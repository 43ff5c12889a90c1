// Package kernel finds out about the running kernel: its types, symbols, tracepoints and
// system calls, how it preempts, and what it allows this process to do.
//
// It reads BTF, /proc, tracefs and the kernel's DWARF, each on first use, and presents them to
// the compiler as a target.Kernel. It tests for features by trying them, never by the version
// number. It also turns the kernel's refusals into errors that name a remedy.
//
// It may import runtime/binary, diag, the compiler's target and types packages, and the
// runtime's internal helpers.
package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/kallsyms"
)

// Options name files that describe the kernel.
type Options struct {
	BTF     string // types for a kernel without its own: raw BTF, or ELF with a .BTF section
	Vmlinux string // the kernel's image with DWARF; by default the usual debug folders are searched
}

// A Kernel is the running kernel. It reads everything on first use, and is safe
// for concurrent use.
type Kernel struct {
	options  Options
	target   *target.Kernel
	types    *types
	kallsyms func() (*kallsyms.Table, error)
	tracefs  filesystem

	preloading sync.WaitGroup
	traceable  func() map[string]bool
	debugFiles atomic.Pointer[func() ([]DebugFile, error)]
	mapped     []*elffile.File
}

// Open returns the running kernel. It is cheap, and needs no privileges.
func Open(options Options) (*Kernel, error) {
	arch := target.ArchNamed(runtime.GOARCH)
	if arch == nil {
		return nil, &diag.MachineError{Problem: "gtr supports x86-64 and arm64, not " + runtime.GOARCH}
	}
	for _, file := range []struct{ flag, path string }{{"--btf", options.BTF}, {"--vmlinux", options.Vmlinux}} {
		if _, err := os.Stat(file.path); file.path != "" && err != nil {
			return nil, &diag.MachineError{Problem: fmt.Sprintf("%s %s: %v", file.flag, file.path, errors.Unwrap(err))}
		}
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, cmp.Or(Shortage("count the CPUs", err, ""),
			&diag.MachineError{Problem: "cannot count the CPUs: " + err.Error(), Remedy: "mount sysfs on /sys"})
	}
	k := &Kernel{
		options:  options,
		types:    newTypes(options),
		kallsyms: sync.OnceValues(readKallsyms),
		tracefs:  filesystem{kind: "tracefs", usualPlace: "/sys/kernel/tracing"},
	}
	k.traceable = sync.OnceValue(k.readTraceable)
	k.forgetDebugFiles()
	k.target = &target.Kernel{
		Arch:         arch,
		CPUs:         cpus,
		PIDNamespace: pidNamespace(),
		Types:        k.types,
		KnowsTypes:   options.BTF == "" && unix.Access(ownBTF, unix.R_OK) == nil,
		Symbols:      symbols{k},
		PreemptCount: sync.OnceValue(k.findPreemptCount),
		Kfunc:        k.kfunc,

		PreemptsRawTracepoints: sync.OnceValue(k.tryRawTracepoint),
	}
	return k, nil
}

// Reopen returns a new Kernel that has cached nothing, and so sees the modules that were
// loaded since k read them.
func (k *Kernel) Reopen() (*Kernel, error) { return Open(k.options) }

// Target returns the compiler's view of the kernel.
func (k *Kernel) Target() *target.Kernel {
	return k.target
}

// BTFCache returns the cache that every load of a program should share.
func (k *Kernel) BTFCache() *btf.Cache {
	return k.types.cache
}

// Close releases the files and private mounts that k has opened.
func (k *Kernel) Close() error {
	k.preloading.Wait()
	err := k.tracefs.close()
	for _, file := range k.mapped {
		err = errors.Join(err, file.Close())
	}
	k.mapped = nil
	return err
}

// Release returns the kernel's version, as uname -r prints it.
func Release() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // fails only for a bad pointer
	return unix.ByteSliceToString(name.Release[:])
}

// The kernel gives its initial namespaces fixed inode numbers.
const (
	initialPIDNamespace  = 0xeffffffc
	initialUserNamespace = 0xeffffffd
)

func pidNamespace() target.PIDNamespace {
	inode := namespace("pid", initialPIDNamespace)
	return target.PIDNamespace{Nested: inode != initialPIDNamespace, Inode: inode}
}

// namespace returns the inode of one of this process's namespaces. A kernel
// built without that kind has only the initial one.
func namespace(kind string, initial uint32) uint32 {
	var stat unix.Stat_t
	if unix.Stat("/proc/self/ns/"+kind, &stat) != nil {
		return initial
	}
	return uint32(stat.Ino)
}
