package value

import (
	"maps"
	"slices"
	"sync"

	"gtr/compiler/object"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/container"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/stack/addrspace"
)

// Names tells what is at the addresses in stacks and symbols, and what the ids of cgroups stand for.
type Names interface {
	Kernel(address uint64) Frame
	// Lookup and Source name user frames, as the methods of addrspace.Space do.
	Lookup(word object.Frame) addrspace.Frame
	Source(word object.Frame) []addrspace.Frame
	// Cgroup names a cgroup and its container. Any goroutine may call it.
	Cgroup(id uint64) container.Cgroup
}

// LiveNames are the Names of the running kernel and its processes. They are safe for
// concurrent use, since a scrape of the metrics names keys while a handler runs.
type LiveNames struct {
	kernel     *kernel.Kernel
	warnHidden func()
	cgroups    *container.Directory

	mutex sync.Mutex
	space *addrspace.Space
}

// NewLiveNames returns the names in a kernel and in the user code that space knows.
func NewLiveNames(k *kernel.Kernel, space *addrspace.Space, cgroups *container.Directory, log *output.Log) *LiveNames {
	warn := func() { log.Background().Notice("kernel frames have no names: %v", kernel.HiddenAddresses()) }
	return &LiveNames{kernel: k, space: space, cgroups: cgroups, warnHidden: sync.OnceFunc(warn)}
}

// Kernel names a kernel address.
func (n *LiveNames) Kernel(address uint64) Frame {
	if symbols, err := n.kernel.Kallsyms(); err == nil {
		if symbols.Hidden() {
			n.warnHidden()
		} else if symbol, offset, found := symbols.Lookup(address); found {
			return Frame{Name: symbol.Name, Offset: offset, Module: symbol.Module, IsData: !symbol.IsCode()}
		}
	}
	return Frame{}
}

// Lookup names a user frame by its file's symbols.
func (n *LiveNames) Lookup(word object.Frame) addrspace.Frame {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.space.Lookup(word)
}

// Source names a user frame with its source line and inlined calls.
func (n *LiveNames) Source(word object.Frame) []addrspace.Frame {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.space.Source(word)
}

// Cgroup names a cgroup of this machine.
func (n *LiveNames) Cgroup(id uint64) container.Cgroup { return n.cgroups.Lookup(id) }

// Losses counts the user frames that were shown without a name although their process had one.
func (n *LiveNames) Losses() (losses loss.List) {
	unnamed := n.space.Unnamed()
	for _, why := range slices.Sorted(maps.Keys(unnamed)) {
		losses.Add(object.Counter{Cause: object.Stacks, What: "that many frames have no name, since " + string(why)}, unnamed[why])
	}
	return losses
}
