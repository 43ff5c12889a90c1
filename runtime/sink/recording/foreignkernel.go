package recording

import (
	"bytes"
	"sync"

	"gtr/compiler/object"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/value"
)

// A foreignKernel names the kernel frames of a file that perf record wrote.
type foreignKernel struct {
	// symbols returns how to name an address, or else why the kernel's symbols are not known.
	symbols func() (name func(uint64) value.Frame, whyNot string)
	// generated has the code that the recording itself names, by each address that was met in it.
	generated map[uint64]*perfdata.Mapping
	whyNot    string
}

func newForeignKernel(local Machine, reader *perfdata.Reader, copied string) *foreignKernel {
	k := &foreignKernel{generated: map[uint64]*perfdata.Mapping{}}
	k.symbols = sync.OnceValues(func() (func(uint64) value.Frame, string) {
		if table, err := kallsyms.Parse(copied); err == nil && !table.Hidden() {
			return func(address uint64) value.Frame {
				symbol, offset, _ := table.Lookup(address)
				return value.Frame{Name: symbol.Name, Offset: offset, Module: symbol.Module}
			}, ""
		}
		return runningSymbols(local, reader)
	})
	return k
}

// runningSymbols allows for a kernel that has been booted again at another address.
func runningSymbols(local Machine, reader *perfdata.Reader) (name func(uint64) value.Frame, whyNot string) {
	recorded, running := reader.Kernel, local.KernelMapping("")
	switch {
	case running == nil:
		return nil, "it hides its addresses from this user"
	case recorded == nil || recorded.Start == 0:
		return nil, "it hid its addresses from perf record"
	case !bytes.Equal(running.BuildID, recorded.BuildID) && (recorded.BuildID != nil || running.Start != recorded.Start):
		return nil, "the recording is from another kernel"
	}
	shift := running.Start - recorded.Start
	return func(address uint64) value.Frame {
		// Modules have no fixed distance to the kernel, and another BPF program may be in the place of
		// a recorded one by now.
		if frame := local.Kernel(address + shift); frame.Module == "" || shift == 0 && frame.Module != "bpf" {
			return frame
		}
		return value.Frame{}
	}, ""
}

func (k *foreignKernel) word(frame perfdata.Frame) object.Frame {
	if m := frame.Mapping; m != nil && m.Symbol != "" {
		// A return address is named by the byte before it.
		k.generated[frame.Address], k.generated[max(frame.Address-1, m.Start)] = m, m
	}
	if word := object.Frame(frame.Address); word.InKernel() {
		return word
	}
	return bareAddress(frame.Address)
}

func (k *foreignKernel) name(address uint64) (frame value.Frame) {
	if m := k.generated[address]; m != nil {
		frame = value.Frame{Name: m.Symbol, Offset: address - m.Start, Module: "bpf"}
	} else if name, whyNot := k.symbols(); name != nil {
		frame = name(address)
	} else {
		k.whyNot = whyNot
	}
	frame.Foreign = true
	return frame
}

func (k *foreignKernel) warnings() []string {
	if k.whyNot == "" {
		return nil
	}
	return []string{"the kernel's frames have no names, since " + k.whyNot}
}
