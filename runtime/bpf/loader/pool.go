// Package loader creates the maps and loads the programs of an object that gtr's compiler
// made, and reads and writes those maps.
//
// A Pool keeps the maps that successive batches of probes share, and finds them again by their
// role. Maps are created and programs loaded in parallel. The package attaches nothing. Its
// errors say whether the script, the machine or gtr is at fault.
//
// It may import runtime/linux, diag, and the compiler's object, target, types and capture
// packages.
package loader

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/internal/parallel"
	"gtr/runtime/linux/kernel"
)

// A Pool holds the maps that outlive a batch. The zero Pool is empty.
type Pool struct {
	shared map[identity]*Map
}

type identity struct {
	role  object.Role
	state *capture.State
	event *capture.Event
}

func identityOf(spec *object.Map) identity { return identity{spec.Role, spec.State, spec.Event} }

// ByRole returns the map that has a role, or nil if no object has used it yet.
func (p *Pool) ByRole(role object.Role) *Map { return p.shared[identity{role: role}] }

// ByState returns the map of a script's state, or nil if no object has used it yet.
func (p *Pool) ByState(state *capture.State) *Map {
	return p.shared[identity{role: object.StateMap, state: state}]
}

// ByEvent returns one of the maps of a flight recorder, or nil if no object has used it yet.
func (p *Pool) ByEvent(role object.Role, event *capture.Event) *Map {
	return p.shared[identity{role: role, event: event}]
}

// Close releases every map.
func (p *Pool) Close() {
	for _, m := range p.shared {
		m.close()
	}
	p.shared = nil
}

// makeMaps finds the maps of l's object in the pool, and creates the missing ones. It creates
// them in parallel, because the kernel takes several milliseconds to set up a large map.
func (p *Pool) makeMaps(l *Loaded) error {
	if p.shared == nil {
		p.shared = map[identity]*Map{}
	}
	specs := slices.DeleteFunc(slices.Clone(l.Object.Maps), func(spec *object.Map) bool {
		l.maps[spec.Name] = p.shared[identityOf(spec)]
		return l.maps[spec.Name] != nil
	})
	made := make([]*Map, len(specs))
	err := parallel.For(len(specs), maxThreads, func(i int) (err error) {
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
			p.shared[identityOf(m.Spec)] = m
		}
	}
	return err
}

// maxThreads bounds the system calls on maps that are made at once. It exceeds the number of
// CPUs, because those calls mostly wait.
const maxThreads = 64

// checkRoom refuses event buffers that would take more than half of the available memory. The
// kernel would allocate them, but only by starving other programs.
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

// fillOuterMaps fills those of the maps that are arrays of maps.
func fillOuterMaps(maps []*Map) error {
	return parallel.For(len(maps), maxThreads, func(i int) error {
		if err := maps[i].fill(); err != nil {
			return mapError(maps[i].Spec, err)
		}
		return nil
	})
}

// Flip switches programs to the other generation of each of an aggregation's maps. That
// generation must be empty. When Flip returns, the previous generation is Inner[1], and no
// program uses it any more.
func (p *Pool) Flip(parts []*Map) error {
	err := parallel.For(len(parts), maxThreads, func(i int) error { return parts[i].flip() })
	return errors.Join(err, p.waitForSleepable())
}
