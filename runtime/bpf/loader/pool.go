// Package loader makes a compiled object's maps and programs in the kernel.
package loader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/linux/kernel"
)

// A Pool holds the maps that outlive a batch. The zero Pool is empty.
type Pool struct {
	lasting map[identity]*Map
}

type identity struct {
	role  object.Role
	state *capture.State
}

// ByRole returns the one map of a role, or nil if no object has named it.
func (p *Pool) ByRole(role object.Role) *Map { return p.lasting[identity{role: role}] }

// ByState returns a state's map, or nil if no object has named it.
func (p *Pool) ByState(state *capture.State) *Map { return p.lasting[identity{object.StateMap, state}] }

// Close lets go of every map.
func (p *Pool) Close() {
	for _, m := range p.lasting {
		m.close()
	}
	p.lasting = nil
}

// makeMaps finds or makes the maps of l's object. It makes them side by side, since
// the kernel takes some milliseconds to set up a large one.
func (p *Pool) makeMaps(l *Loaded) error {
	if p.lasting == nil {
		p.lasting = map[identity]*Map{}
	}
	specs := slices.DeleteFunc(slices.Clone(l.Object.Maps), func(spec *object.Map) bool {
		l.maps[spec.Name] = p.lasting[identity{spec.Role, spec.State}]
		return l.maps[spec.Name] != nil
	})
	made := make([]*Map, len(specs))
	err := together(len(specs), func(i int) (err error) {
		if err = checkRoom(specs[i]); err == nil {
			made[i], err = newMap(specs[i])
		}
		if err != nil {
			return mapError(specs[i], err)
		}
		return nil
	})
	for _, m := range made {
		if m == nil {
			continue
		}
		if l.made, l.maps[m.Spec.Name] = append(l.made, m), m; outlivesBatch(m.Spec) {
			p.lasting[identity{m.Spec.Role, m.Spec.State}] = m
		}
	}
	return err
}

// together runs n jobs side by side, and returns the error of the first that has one.
func together(n int, job func(i int) error) error {
	const mostThreads = 64
	var group sync.WaitGroup
	errs, turns := make([]error, n), make(chan struct{}, mostThreads)
	for i := range n {
		turns <- struct{}{}
		group.Go(func() {
			errs[i] = job(i)
			<-turns
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// checkRoom spares the machine buffers that it could give only by starving other programs.
func checkRoom(spec *object.Map) error {
	if spec.Role != object.Rings {
		return nil
	}
	if available, known := kernel.AvailableMemory(); known && spec.MaxEntries*spec.Inner.MaxEntries > available/2 {
		return unix.ENOMEM
	}
	return nil
}

func outlivesBatch(spec *object.Map) bool { return spec.Role <= object.StateMap }

// fillOuterMaps starts to fill the arrays of maps, and returns what waits for that.
// Programs can be loaded meanwhile, since they name only the arrays.
func fillOuterMaps(maps []*Map) (wait func() error) {
	done := make(chan error, 1)
	go func() {
		done <- together(len(maps), func(i int) error {
			if err := maps[i].fill(); err != nil {
				return mapError(maps[i].Spec, err)
			}
			return nil
		})
	}()
	return func() error { return <-done }
}

// Flip gives programs the other generation of each of an aggregation's maps, which must
// be empty. The one that they used until now, and use no more, is then Inner[1].
func (p *Pool) Flip(parts []*Map) error {
	err := together(len(parts), func(i int) error { return parts[i].flip() })
	return errors.Join(err, p.waitOutUpdates())
}

// WaitOutPrograms returns once every program that was running has ended. Of one
// that may sleep, it waits only for an update that has begun.
func (p *Pool) WaitOutPrograms() error {
	return errors.Join(p.waitOutAwake(), p.waitOutUpdates())
}

func (p *Pool) waitOutAwake() error {
	for _, m := range p.lasting {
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
