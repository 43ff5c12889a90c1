package state

import (
	"cmp"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// A Decl is a state's declaration, which never changes, together with what the host
// knows about that state now. The compiler never sees a Decl. It gets the declaration
// from Capture, and a copy of the rest from Store.Freeze.
type Decl struct {
	*capture.State
	// Shape is nil until a batch whose probes use the state has been attached. From then
	// on it is fixed, and the state's data is in the kernel.
	Shape *capture.Shape

	// contents is what host code has stored while Shape is nil.
	contents []capture.Entry
	store    *Store
	// These are set together with Shape.
	key, value *value.Plan
	maps       *loader.Tiers
	// shortMaps holds the keys with short stacks, if this is an aggregation keyed by a stack.
	shortMaps *loader.Tiers
	shortKey  *value.Plan
	// written is the aggregation as its script knows it, if --by-container has changed its key in that form.
	written *Decl
	keyForm object.KeyForm
}

func (s *Store) declare(declared *capture.State) *Decl { return &Decl{State: declared, store: s} }

// Capture returns the value by which a probe refers to the state. The store keeps track
// of only the captured states, so that a map which no probe can use may be collected.
func (d *Decl) Capture() *capture.State {
	d.store.captured[d.State] = d
	return d.State
}

// Freeze returns what each captured state holds now, as input for the compiler.
func (s *Store) Freeze() map[*capture.State]capture.Stored {
	stored := make(map[*capture.State]capture.Stored, len(s.captured))
	for declared, d := range s.captured {
		stored[declared] = capture.Stored{Shape: cmp.Or(d.written, d).Shape, Contents: slices.Clone(d.contents)}
	}
	return stored
}

// Upload copies a state's first contents into its new map in the kernel.
func (s *Store) Upload(used object.State) error {
	kernel, fields := s.config.Pool.Tiers(object.StateMap, used.Decl), value.NewPlan(&used.Shape.Value)
	for _, entry := range used.Contents {
		var err error
		if used.Decl.Kind == capture.Shared {
			key, _ := capture.FieldKey(entry.Key)
			err = s.writeField(used.Decl, &fields.Fields[used.Shape.Value.FieldIndex(key)], entry.Value)
		} else {
			err = s.put(kernel, &used.Shape, entry.Key, entry.Value)
		}
		if err != nil {
			return diag.Errorf(used.Decl.At, "%s holds what its probes cannot: %v", Describe(s.declare(used.Decl)), err)
		}
	}
	return nil
}

// Adopt records that a batch which uses some states has been attached. Their shapes are
// now fixed, and host code reads and writes them in the kernel.
func (s *Store) Adopt(states []object.State) {
	for _, used := range states {
		d := s.captured[used.Decl]
		if used.Inline {
			d = s.NewAggregation(used.Decl).Decl
		}
		s.mutex.Lock()
		if d.Shape == nil {
			if d.Shape, d.contents = &used.Shape, nil; s.config.ByContainer && d.Kind.IsAggregation() {
				d.splitByContainer()
			}
			d.key, d.value = value.NewPlan(&d.Shape.Key), value.NewPlan(&d.Shape.Value)
		}
		d.maps, d.shortMaps = s.config.Pool.Tiers(object.StateMap, d.State), s.config.Pool.Tiers(object.ShortKeys, d.State)
		if d.shortMaps != nil && d.shortKey == nil {
			key, _ := object.ShortKey(d.Shape.Key)
			d.shortKey = value.NewPlan(&key)
		}
		s.mutex.Unlock()
	}
}
