package loader

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/internal/parallel"
)

// Loaded is a compiled object whose maps and programs are in the kernel. Nothing is attached
// yet.
type Loaded struct {
	Object *object.Object
	// Programs has an entry for each of Object.Programs, in the same order.
	Programs []Program

	pool *Pool
	maps map[string]*Map
	made []*Map // the maps that were created for this object
}

// A Program is a loaded program, or the error with which the kernel refused it.
type Program struct {
	Handle *ebpf.Program
	Err    error
}

// Options say how to load programs. Their functions are called from several goroutines.
type Options struct {
	// Prepare sets the program type and attach target that a program's sites need.
	Prepare func(*ebpf.ProgramSpec, *target.Site) error
	// Types, if not nil, is shared by the loads, so that each need not read the kernel's types
	// again.
	Types *btf.Cache
	// Progress, if not nil, is called after each program.
	Progress func()
	// Closing Stop abandons the load. The remaining programs then have neither Handle nor Err.
	Stop <-chan struct{}
}

// Load creates an object's maps and loads its programs. A program that fails to load does not
// make Load fail, because the caller may be able to do without it; see Program.Err.
func (p *Pool) Load(obj *object.Object, options Options) (*Loaded, error) {
	l := &Loaded{Object: obj, Programs: make([]Program, len(obj.Programs)), pool: p, maps: map[string]*Map{}}
	err := p.makeMaps(l)
	if err == nil {
		// Programs refer only to the outer arrays, so they can be loaded while those are filled.
		var filling sync.WaitGroup
		filling.Go(func() { err = fillOuterMaps(l.made) })
		l.loadPrograms(options)
		filling.Wait()
	}
	if err != nil {
		l.Discard()
		return nil, err
	}
	return l, nil
}

// loadPrograms starts with the largest, so that the verifier is not left working on one of those
// alone at the end.
func (l *Loaded) loadPrograms(options Options) {
	programs, order := l.Object.Programs, make([]int, len(l.Programs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(programs[j].Instructions) - len(programs[i].Instructions) })
	_ = parallel.For(len(order), runtime.GOMAXPROCS(0), func(turn int) error {
		i := order[turn]
		select {
		case <-options.Stop:
		default:
			l.Programs[i].Handle, l.Programs[i].Err = l.loadProgram(programs[i], options)
			if options.Progress != nil {
				options.Progress()
			}
		}
		return nil
	})
}

func (l *Loaded) loadProgram(program *object.Program, options Options) (*ebpf.Program, error) {
	spec := &ebpf.ProgramSpec{Name: program.Name, Type: ebpf.RawTracepoint, License: "GPL", Instructions: slices.Clone(program.Instructions)}
	for i := range spec.Instructions {
		ins := &spec.Instructions[i]
		if !ins.IsLoadFromMap() {
			continue
		}
		m := l.maps[ins.Reference()]
		if m == nil {
			return nil, &diag.InternalError{Problem: fmt.Sprintf("program %s uses the unknown map %q", program.Name, ins.Reference())}
		}
		if err := ins.AssociateMap(m.handle); err != nil {
			return nil, &diag.InternalError{Problem: err.Error()}
		}
	}
	if len(program.Points) > 0 {
		if err := options.Prepare(spec, program.Points[0].Site); err != nil {
			return nil, err
		}
	}
	// The library accepts a cache of types only when it loads a collection, so each program is
	// a collection of its own.
	collection, err := ebpf.NewCollectionWithOptions(
		&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{spec.Name: spec}},
		ebpf.CollectionOptions{Cache: options.Types},
	)
	if err != nil {
		return nil, programError(program, err)
	}
	return collection.Programs[spec.Name], nil
}

// ByRole returns the object's maps that have a role.
func (l *Loaded) ByRole(role object.Role) []*Map {
	var maps []*Map
	for _, spec := range l.Object.Maps {
		if spec.Role == role {
			maps = append(maps, l.maps[spec.Name])
		}
	}
	return maps
}

// Made returns the maps that were created for this object, and not taken from the pool.
func (l *Loaded) Made() []*Map { return l.made }

// Close releases the programs, and the maps that only this object uses.
func (l *Loaded) Close() {
	for _, program := range l.Programs {
		if program.Handle != nil {
			_ = program.Handle.Close()
		}
	}
	for _, m := range l.made {
		if !outlivesBatch(m.Spec) {
			m.close()
		}
	}
}

// Discard is like Close, but also removes the maps that the object added to the pool.
func (l *Loaded) Discard() {
	l.Close()
	for _, m := range l.made {
		if outlivesBatch(m.Spec) {
			delete(l.pool.shared, identityOf(m.Spec))
			m.close()
		}
	}
}
