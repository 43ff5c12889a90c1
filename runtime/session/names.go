package session

import (
	"sync"

	"gtr/runtime/datum"
	"gtr/runtime/kernel"
	"gtr/runtime/space"
)

// liveNames are those of the running kernel and processes.
type liveNames struct {
	*space.Space
	kernel     *kernel.Kernel
	tellHidden func()
}

func newLiveNames(space *space.Space, k *kernel.Kernel, log *Log) liveNames {
	return liveNames{space, k, sync.OnceFunc(func() { log.aside().Notice("kernel frames have no names: %v", kernel.HiddenAddresses()) })}
}

func (n liveNames) Kernel(address uint64) datum.Frame {
	if symbols, err := n.kernel.Kallsyms(); err == nil {
		if symbols.Hidden() {
			n.tellHidden()
		} else if symbol, offset, found := symbols.Lookup(address); found {
			return datum.Frame{Name: symbol.Name, Offset: offset, Module: symbol.Module, IsData: !symbol.IsCode()}
		}
	}
	return datum.Frame{}
}
