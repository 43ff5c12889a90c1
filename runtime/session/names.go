package session

import (
	"maps"
	"slices"
	"sync"

	"gtr/compiler/object"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
)

// liveNames are those of the running kernel and processes.
type liveNames struct {
	*addrspace.Space
	kernel     *kernel.Kernel
	tellHidden func()
}

func newLiveNames(space *addrspace.Space, k *kernel.Kernel, log *Log) liveNames {
	return liveNames{space, k, sync.OnceFunc(func() { log.aside().Notice("kernel frames have no names: %v", kernel.HiddenAddresses()) })}
}

// addNameLosses adds the user frames that were shown without the names that they should have had.
func (s *Session) addNameLosses(losses []Loss) []Loss {
	unnamed := s.Space.Unnamed()
	for _, why := range slices.Sorted(maps.Keys(unnamed)) {
		losses = addLoss(losses, object.Counter{Cause: object.Stacks, What: "that many frames have no name, since " + string(why)}, unnamed[why])
	}
	return losses
}

func (n liveNames) Kernel(address uint64) value.Frame {
	if symbols, err := n.kernel.Kallsyms(); err == nil {
		if symbols.Hidden() {
			n.tellHidden()
		} else if symbol, offset, found := symbols.Lookup(address); found {
			return value.Frame{Name: symbol.Name, Offset: offset, Module: symbol.Module, IsData: !symbol.IsCode()}
		}
	}
	return value.Frame{}
}
