package loader

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
)

// Tiers is the set of maps that together hold a large state. Keys go into the first map until
// that is full, and then into the overflow map. The reserve takes those for which the overflow
// map has no room or memory. A small state has only the first map.
//
// Get, Put and Delete serve a script's map(), and follow the same rules as the generated
// programs.
type Tiers struct {
	// Cache is an aggregation's KeyCache, or nil.
	Cache *Map

	first, overflow, reserve, overflowed *Map
}

// Tiers returns the tiers of a state's StateMap or ShortKeys, or nil if the state has no map
// of that role.
func (p *Pool) Tiers(role object.Role, state *capture.State) *Tiers {
	find := func(role object.Role) *Map { return p.shared[identity{role: role, state: state}] }
	if find(role) == nil {
		return nil
	}
	overflow, reserve := role.LaterTiers()
	t := &Tiers{first: find(role), overflow: find(overflow), reserve: find(reserve), overflowed: find(object.Overflowed)}
	if role == object.StateMap {
		t.Cache = find(object.KeyCache)
	}
	return t
}

// InUse returns the maps that may have entries, in order. Until the first map has overflowed
// it leaves out the others, which saves walking the overflow map's many empty buckets.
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

// Each visits every entry, as Map.Each does. A key that is in several tiers has the value of
// the first.
func (t *Tiers) Each(visit func(key, value []byte)) error { return t.walk((*Map).Each, visit) }

// Take is like Each, but also empties the tiers.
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
