package api

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/bpf/bpffile"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session/live"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// An objectMap is a map of a compiled BPF file.
type objectMap struct {
	*bpffile.Map
	owner *live.Object
}

// mapsOf returns the result of object(): a table of the file's maps, by name.
func (t *Tracer) mapsOf(loaded *live.Object) *lua.LTable {
	maps := vm.NewTable(0, len(loaded.Maps))
	for _, m := range loaded.Maps {
		class := t.classes.objectMap
		if m.IsOutput() {
			class = t.classes.outputMap
		}
		maps.RawSetString(m.Name, newObject(objectMap{m, loaded}, class))
	}
	return maps
}

func (m objectMap) rows(L *lua.LState) (rows []state.Row) {
	m.owner.MarkUsed()
	check(L, m.Each(func(key, value capture.Value, _ bool) { rows = append(rows, state.Row{Key: key, Value: value}) }))
	return rows
}

func (t *Tracer) objectMapClass() *lua.LTable {
	const name = "map of an object"
	return t.newClass(name, functions{
		"__index": func(L *lua.LState) int {
			m, key := checkSelf[objectMap](L, name), t.freeze(L.Get(2))
			m.owner.MarkUsed()
			return t.pushStored(L, place{
				get: func() (capture.Value, error) { return m.Get(key) },
				set: func(value capture.Value) error { return m.Set(key, value) },
			})
		},
		"__newindex": func(L *lua.LState) int {
			check(L, checkSelf[objectMap](L, name).Set(t.freeze(L.Get(2)), t.freeze(L.Get(3))))
			return 0
		},
		"__pairs": t.pairsOfRows,
		"__len":   countRows,
		"__tostring": func(L *lua.LState) int {
			return push(L, lua.LString(t.plainTables().Rows(checkSelf[objectMap](L, name).Name, checkRows(L))))
		},
	})
}

func (t *Tracer) outputMapClass() *lua.LTable {
	const name = "output map"
	text := func(m objectMap) string { return name + ": " + m.Name }
	return classWithMethods(t, name, text, functions{"on": func(L *lua.LState) int {
		t.handleOutput(L, checkSelf[objectMap](L, name), vm.CheckFunction(L, 2))
		return 0
	}})
}

// handleOutput subscribes a function to an output map. It decodes the records by the type that
// the call names, or else by the type that the file gives for the map.
func (t *Tracer) handleOutput(L *lua.LState, m objectMap, function *lua.LFunction) {
	typ := m.RecordType()
	if L.Get(3) != lua.LNil {
		var err error
		typ, err = m.owner.Type(vm.CheckString(L, 3))
		check(L, locate(err, vm.CallSite(L).Arg(3)))
	}
	m.owner.MarkUsed()
	headers := slices.DeleteFunc(headerFields(), func(f eventField) bool {
		return f.key == lua.LString("site") || m.IsRing() && f.key != lua.LString("time")
	})
	t.session.Handlers.Subscribe(m.owner.Schemas[m.Map].Topic(), sinkFunc(func(e *event.Event) error {
		record := vm.NewTable(0, 0)
		if typ != nil {
			switch value := t.thaw(bpffile.Decode(typ, e.Body())).(type) {
			case *lua.LTable:
				record = value
			default:
				record.RawSetString("value", value)
			}
		}
		record.Metatable = t.classes.record
		add := func(key, value lua.LValue) {
			if vm.RawGet(record, key) == lua.LNil {
				vm.RawSet(record, key, value)
			}
		}
		for _, header := range headers {
			add(header.key, header.get(e))
		}
		add(lua.LString("raw"), lua.LString(e.Body()))
		return t.call(function, record)
	}))
}

type sinkFunc func(*event.Event) error

func (f sinkFunc) Write(e *event.Event) error { return f(e) }
