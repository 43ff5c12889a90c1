package loader

import (
	"errors"
	"fmt"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/types"
)

// waitForSleepable waits until sleepable programs have finished the updates that they have
// begun. The kernel's grace period does not cover those programs, so they count themselves in
// a shared map.
//
// With many tasks preempted in the middle of updates, a single count might never reach 0. So
// each CPU has two. New updates are directed to one while gtr waits for the other to drain,
// and then the roles are swapped.
func (p *Pool) waitForSleepable() error {
	const timeout = 10 * time.Second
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
				if time.Since(start) > timeout {
					return fmt.Errorf("a probe has been stuck in an update for %v", timeout)
				}
				time.Sleep(50 * time.Microsecond)
			}
		}
	}
	return nil
}

// WaitForPrograms returns once every program that was running has ended. For a sleepable
// program, it waits only until any update that the program has begun is complete.
func (p *Pool) WaitForPrograms() error {
	return errors.Join(p.waitForNonSleepable(), p.waitForSleepable())
}

// waitForNonSleepable waits for an RCU grace period, by storing into an array of maps. It uses
// one that exists, or creates one for the purpose.
func (p *Pool) waitForNonSleepable() error {
	for _, m := range p.shared {
		if len(m.Inner) > 0 {
			return m.PutFD(0, m.Inner[0].FD())
		}
	}
	inner := &object.Map{Name: "gtr_idle", Type: object.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1}
	m, err := newMap(&object.Map{Name: "gtr_barrier", Type: object.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: 1, Inner: inner})
	if err != nil {
		return fmt.Errorf("waiting for running probes: %w", err)
	}
	defer m.close()
	return m.fill()
}
