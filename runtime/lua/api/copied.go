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

// A copied is a record that was read from a map or a shared{}.
//
// It behaves as it does in a probe: m[k].field = v changes the map, but after local r = m[k], assigning to r.field
// is an error. The two look the same to a metamethod, so the copy remembers the source span of the expression that
// read it, and accepts an assignment only if the target's expression starts with that one.
type copied struct {
	record *capture.Table
	origin *origin // nil if it was not read by indexing
}

type origin struct {
	place
	at diag.Span // the expression that read it
}

func (c copied) captured() capture.Value { return c.record }

// isPartOf reports whether the expression that read the copy is a prefix of the expression at a span, as m[k] is of
// m[k].field.
func (o *origin) isPartOf(at diag.Span) bool {
	return o != nil && o.at.File == at.File && o.at.Start == at.Start && o.at.End < at.End
}

func (t *Tracer) thawCopy(value capture.Value, from *origin) lua.LValue {
	if record, ok := value.(*capture.Table); ok {
		return newObject(copied{record, from}, t.classes.copied)
	}
	return t.thaw(value)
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

func (t *Tracer) copiedClass() *lua.LTable {
	return t.newClass("record", functions{
		"__index": func(L *lua.LState) int {
			c, key := checkSelf[copied](L, "record"), t.freeze(L.Get(2))
			var from *origin
			if at := vm.CallSite(L).At; c.origin.isPartOf(at) {
				from = &origin{c.origin.field(key), at}
			}
			return push(L, t.thawCopy(c.record.Get(key), from))
		},
		"__newindex": func(L *lua.LState) int {
			c := checkSelf[copied](L, "record")
			if !c.origin.isPartOf(vm.CallSite(L).At) {
				return fail(L, callError("a record read from a map is a copy, and cannot be assigned to").
					WithHint("assign through the map, as in m[key].field = value"))
			}
			check(L, c.origin.field(t.freeze(L.Get(2))).set(t.freeze(L.Get(3))))
			return 0
		},
		"__len":   func(L *lua.LState) int { return push(L, vm.Int(checkSelf[copied](L, "record").record.Length)) },
		"__pairs": func(L *lua.LState) int { return t.pairsOfRecord(L, checkSelf[copied](L, "record").record) },
		"__tostring": func(L *lua.LState) int {
			return push(L, lua.LString(t.codec.Text(checkSelf[copied](L, "record").record)))
		},
	})
}

func (t *Tracer) pairsOfRecord(L *lua.LState, record *capture.Table) int {
	return iterate(L, len(record.Entries), func(i int) (key, value lua.LValue) {
		return t.thaw(record.Entries[i].Key), t.thawCopy(record.Entries[i].Value, nil)
	})
}
