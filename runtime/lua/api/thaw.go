package api

import (
	"maps"
	"weak"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value"
)

// thaw converts a frozen value to a Lua value. A record becomes a new table each time.
func (t *Tracer) thaw(value capture.Value) lua.LValue {
	switch value := value.(type) {
	case capture.Bool:
		return lua.LBool(value)
	case capture.Int:
		return vm.Int(int64(value))
	case capture.Unsigned:
		return vm.Int(int64(value))
	case capture.Float:
		return vm.Float(float64(value))
	case capture.String:
		return lua.LString(value)
	case capture.Pointer:
		return vm.Pointer(value)
	case capture.Container:
		return t.thawContainer(value)
	case capture.Packed:
		return t.thawStack(value)
	case *capture.Table:
		return t.thawRecord(value, func(field capture.Entry) lua.LValue { return t.thaw(field.Value) })
	}
	return lua.LNil
}

func (t *Tracer) thawRecord(record *capture.Table, thawField func(capture.Entry) lua.LValue) *lua.LTable {
	table := vm.NewTable(int(record.Length), len(record.Entries)-int(record.Length))
	table.Metatable = t.classes.record
	for _, entry := range record.Entries {
		vm.RawSet(table, t.thaw(entry.Key), thawField(entry))
	}
	return table
}

// thawKey is thaw for the keys of maps. Equal records get the same table, so that a script can use them as keys of
// its own tables.
func (t *Tracer) thawKey(key capture.Value) lua.LValue {
	record, ok := key.(*capture.Table)
	if !ok {
		return t.thaw(key)
	}
	identity := value.Identity(record)
	// If host code has changed the table since it was made, it no longer stands for this key.
	table := t.keys.get(identity)
	if table == nil || !t.isUnchanged(table, record) {
		table = t.thawRecord(record, func(field capture.Entry) lua.LValue { return t.thawKey(field.Value) })
		t.keys.put(identity, table)
	}
	return table
}

func (t *Tracer) isUnchanged(table *lua.LTable, record *capture.Table) bool {
	fields := 0
	for range vm.Each(table) {
		fields++
	}
	for _, entry := range record.Entries {
		if vm.RawGet(table, t.thaw(entry.Key)) != t.thawKey(entry.Value) {
			return false
		}
	}
	return fields == len(record.Entries)
}

// recordName identifies the metatable of records. That metatable does nothing but give them a __tostring.
const recordName = "record"

func isRecordClass(meta *lua.LTable) bool {
	return vm.Field(meta, "__metatable") == lua.LString(recordName)
}

func (t *Tracer) recordClass() *lua.LTable {
	return t.newClass(recordName, functions{"__tostring": func(L *lua.LState) int {
		record := t.recordOf(L.Get(1))
		if record == nil { // Host code has stored something in it that a record cannot hold.
			return push(L, lua.LString(L.Get(1).String()))
		}
		return push(L, lua.LString(t.codec.Text(record)))
	}})
}

// A nilKey stands for the key nil in pairs, where nil itself would end the loop.
type nilKey struct{}

func (nilKey) captured() capture.Value { return nil }

func (t *Tracer) newNilKey() *lua.LUserData {
	return newObject(nilKey{}, t.newClass("nil key", functions{
		"__tostring": func(L *lua.LState) int { return push(L, lua.LString("nil")) },
		"__concat":   concatAsText,
	}))
}

func concatAsText(L *lua.LState) int {
	return push(L, lua.LString(vm.ToString(L, L.Get(1))+vm.ToString(L, L.Get(2))))
}

// An interner maps each identity to one value. Its pointers are weak, so that a value is freed once the script has
// dropped it. Dead entries are swept whenever the map has doubled.
type interner[T any] struct {
	values  map[string]weak.Pointer[T]
	sweepAt int
}

func (in *interner[T]) get(identity string) *T { return in.values[identity].Value() }

func (in *interner[T]) put(identity string, value *T) {
	const leastSweep = 1024
	if in.values == nil {
		in.values = map[string]weak.Pointer[T]{}
	}
	if len(in.values) >= in.sweepAt {
		maps.DeleteFunc(in.values, func(_ string, p weak.Pointer[T]) bool { return p.Value() == nil })
		in.sweepAt = 2*len(in.values) + leastSweep
	}
	in.values[identity] = weak.Make(value)
}
