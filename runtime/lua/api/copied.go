package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
)

// A place is somewhere that host code can read and write a value: a map's entry, a field of a shared{}, or a field
// of a record that is stored in either.
type place struct {
	get func() (capture.Value, error)
	set func(capture.Value) error
}

// field returns the place of a field of the record that is in p.
func (p place) field(key capture.Value) place {
	record := func() (*capture.Table, error) {
		value, err := p.get()
		found, ok := value.(*capture.Table)
		if err == nil && !ok {
			err = callError("the record has just been removed")
		}
		return found, err
	}
	return place{
		get: func() (capture.Value, error) {
			old, err := record()
			if err != nil {
				return nil, err
			}
			return old.Get(key), nil
		},
		set: func(value capture.Value) error {
			old, err := record()
			if err != nil {
				return err
			}
			return p.set(withField(old, key, value))
		},
	}
}

func withField(old *capture.Table, key, value capture.Value) *capture.Table {
	changed := &capture.Table{}
	for _, entry := range old.Entries {
		if entry.Key != key {
			changed.Add(entry.Key, entry.Value)
		} else if value != nil {
			changed.Add(key, value)
		}
	}
	if old.Get(key) == nil && value != nil {
		changed.Add(key, value)
	}
	for changed.Get(capture.Int(changed.Length+1)) != nil {
		changed.Length++
	}
	return changed
}

// An origin is where a record was read from, if that was by indexing a map or a shared{}.
//
// Such a record behaves as it does in a probe: m[k].field = v changes the map, but after local r = m[k], assigning to
// r.field is an error. The two look the same to the table, so it remembers the source span of the expression that
// read it, and accepts an assignment only if the target's expression starts with that one.
type origin struct {
	place
	at diag.Span // the expression that read it
}

// isPartOf reports whether the expression that read the copy is a prefix of the expression at a span, as m[k] is of
// m[k].field.
func (o *origin) isPartOf(at diag.Span) bool {
	return o != nil && o.at.File == at.File && o.at.Start == at.Start && o.at.End < at.End
}

// thawCopy is thaw for a value that is stored in a map. from is nil unless it was read by indexing.
func (t *Tracer) thawCopy(value capture.Value, from *origin) lua.LValue {
	record, ok := value.(*capture.Table)
	if !ok {
		return t.thaw(value)
	}
	table := t.thawRecord(record, func(entry capture.Entry) lua.LValue {
		if _, isRecord := entry.Value.(*capture.Table); isRecord && from != nil {
			return t.thawCopy(entry.Value, &origin{from.field(entry.Key), from.at})
		}
		return t.thawCopy(entry.Value, nil)
	})
	vm.InterceptStores(table, func(L *lua.LState, key, value lua.LValue) {
		if !from.isPartOf(vm.CallSite(L).At) {
			fail(L, callError("a record read from a map is a copy, and cannot be assigned to").
				WithHint("assign through the map, as in m[key].field = value"))
		}
		check(L, from.field(t.freeze(key)).set(t.freeze(value)))
	})
	return table
}

// pushStored ends an __index metamethod by returning the value in a place. A record remembers the place, so that
// its fields can be assigned.
func (t *Tracer) pushStored(L *lua.LState, p place) int {
	value, err := p.get()
	check(L, err)
	if _, isRecord := value.(*capture.Table); !isRecord {
		return push(L, t.thaw(value))
	}
	return push(L, t.thawCopy(value, &origin{p, vm.CallSite(L).At}))
}

func (t *Tracer) pairsOfRecord(L *lua.LState, record *capture.Table) int {
	return iterate(L, len(record.Entries), func(i int) (key, value lua.LValue) {
		return t.thaw(record.Entries[i].Key), t.thawCopy(record.Entries[i].Value, nil)
	})
}
