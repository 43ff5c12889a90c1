package loader

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
)

// Tiers is a state's StateMap or ShortKeys, with the maps behind it if it has those. Its
// methods for entries serve a map(), and keep to the rules that programs keep to.
type Tiers struct {
	first, overflow, reserve, overflowed *Map
}

// Tiers returns those of a state's role, or nil if it has no map of that role.
func (p *Pool) Tiers(role object.Role, state *capture.State) *Tiers {
	find := func(role object.Role) *Map { return p.lasting[identity{role, state}] }
	if find(role) == nil {
		return nil
	}
	overflow, reserve := role.LaterTiers()
	return &Tiers{find(role), find(overflow), find(reserve), find(object.Overflowed)}
}

// InUse returns the maps that may have entries, in order. Leaving out the others
// spares a walk over the overflow's many buckets.
func (t *Tiers) InUse() []*Map {
	if t.overflowed == nil || t.overflowed.Words().At(0).Load() == 0 {
		return []*Map{t.first}
	}
	return []*Map{t.first, t.overflow, t.reserve}
}

// Get returns a key's value, or nil if it has none.
func (t *Tiers) Get(key []byte) ([]byte, error) {
	for _, m := range t.InUse() {
		if value, err := m.Get(key); value != nil || err != nil {
			return value, err
		}
	}
	return nil, nil
}

// Put sets a key's value.
func (t *Tiers) Put(key, value []byte) error {
	if len(t.InUse()) == 1 {
		if err := t.first.Put(key, value); t.overflow == nil || !errors.Is(err, ErrFull) {
			return err
		}
		t.overflowed.Words().At(0).Store(1)
	} else if old, _ := t.first.Get(key); old != nil {
		if err := t.first.Put(key, value); !errors.Is(err, ErrFull) {
			return err
		}
	}
	err := t.overflow.Put(key, value)
	if !errors.Is(err, ErrFull) && !errors.Is(err, unix.ENOMEM) || t.reserve.Put(key, value) != nil {
		return err
	}
	return t.overflow.Delete(key)
}

// Delete removes a key, if it is there.
func (t *Tiers) Delete(key []byte) (err error) {
	for _, m := range slices.Backward(t.InUse()) {
		err = errors.Join(err, m.Delete(key))
	}
	return err
}

// Each is like a Map's.
func (t *Tiers) Each(visit func(key, value []byte)) error { return t.walk((*Map).Each, visit) }

// Take is Each, and leaves the tiers empty.
func (t *Tiers) Take(visit func(key, value []byte)) error { return t.walk((*Map).Take, visit) }

func (t *Tiers) walk(walk func(*Map, func(key, value []byte)) error, visit func(key, value []byte)) (err error) {
	maps := t.InUse()
	if len(maps) == 1 {
		return walk(t.first, visit)
	}
	seen := map[string]bool{}
	for _, m := range maps {
		err = errors.Join(err, walk(m, func(key, value []byte) {
			if !seen[string(key)] {
				seen[string(key)] = true
				visit(key, value)
			}
		}))
	}
	return err
}
