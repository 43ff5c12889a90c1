package loader

import (
	"fmt"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/types"
)

// waitOutUpdates waits for the programs that may sleep, which the kernel does not. With many tasks
// preempted in updates, one count would never be 0, so it sends new updates to the other count
// while it waits for each in turn.
func (p *Pool) waitOutUpdates() error {
	const patience = 10 * time.Second
	updating := p.ByRole(object.Updating)
	if updating == nil {
		return nil
	}
	words, size, start := updating.Words(), updating.Spec.ValueSize, time.Now()
	for range 2 {
		old := words.At(object.UpdatingPhase).Load()
		for cpu := 0; cpu < size; cpu += object.UpdatingStride {
			words.At(cpu + object.UpdatingPhase).Store(old ^ 1)
		}
		for cpu := 0; cpu < size; cpu += object.UpdatingStride {
			for words.At(cpu+int(old)*types.WordSize).Load() != 0 {
				if time.Since(start) > patience {
					return fmt.Errorf("a probe has been stuck in an update for %v", patience)
				}
				time.Sleep(50 * time.Microsecond)
			}
		}
	}
	return nil
}
