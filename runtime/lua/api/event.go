package api

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/syntax"
	"gtr/runtime/internal/memo"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// An emitter is what event() returns.
type emitter struct{ *capture.Event }

func (e emitter) captured() capture.Value { return e.Event }

func (t *Tracer) newEmitter(L *lua.LState) int {
	topic := t.backend.newEvent(checkEventName(L))
	topic.Recorder = t.checkRecorder(checkSettings(L, 2, "event", "last", "size"))
	return push(L, newObject(emitter{topic}, t.classes.emitter))
}

func checkEventName(L *lua.LState) string {
	if L.Get(1) != lua.LNil {
		return vm.CheckString(L, 1)
	}
	return cmp.Or(vm.CallSite(L).Variable, "event")
}

func (t *Tracer) emitterClass() *lua.LTable {
	return classWithMethods(t, "event", func(e emitter) string { return "event: " + e.Name }, functions{
		"emit":     onlyInProbes(":emit()"),
		"emit_for": onlyInProbes(":emit_for()"),
		"flush":    t.flush,
		"on": func(L *lua.LState) int {
			topic, function := event.Topic{Event: checkSelf[emitter](L, "event").Event}, vm.CheckFunction(L, 2)
			t.session.Handlers.Subscribe(topic, t.newEventHandler(function, t.emittedFields))
			return 0
		},
	})
}

// An eventHandler is the sink that passes events to a Lua function, as tables.
type eventHandler struct {
	eventTables
	function *lua.LFunction
}

func (t *Tracer) newEventHandler(function *lua.LFunction, fields func(*event.Schema) []eventField) *eventHandler {
	h := &eventHandler{eventTables{tracer: t, fields: fields}, function}
	h.reads, h.onlyReads = fieldsRead(function)
	return h
}

func (h *eventHandler) Write(e *event.Event) error { return h.tracer.call(h.function, h.of(e)) }

// eventTables turns events into tables.
//
// A new table costs several times as much as a call. Most functions only read fields such as
// e.name, so they cannot tell if they get the same table each time, with only those fields set.
type eventTables struct {
	tracer *Tracer
	// fields returns the fields of a schema's events, without the header fields that all events have.
	fields func(*event.Schema) []eventField
	// onlyReads says that nothing is done with a table but to read the fields in reads.
	onlyReads bool
	reads     []string
	tables    memo.Map[*event.Schema, *eventTable]
}

// An eventTable says how to fill the table for the events of one schema.
type eventTable struct {
	fields []eventField
	// reused is nil if each event needs a new table.
	reused *lua.LTable
}

type eventField struct {
	key lua.LValue
	get func(*event.Event) lua.LValue
}

func (h *eventTables) of(e *event.Event) *lua.LTable {
	p := h.tables.Get(e.Schema)
	if p == nil {
		p = h.newTable(e.Schema)
		h.tables.Set(e.Schema, p)
	}
	table := p.reused
	if table == nil {
		table = vm.NewTable(0, len(p.fields))
		table.Metatable = h.tracer.classes.record
	}
	for _, field := range p.fields {
		vm.RawSet(table, field.key, field.get(e))
	}
	return table
}

func (t *Tracer) emittedFields(schema *event.Schema) (fields []eventField) {
	for i := range schema.Plan.Fields {
		fields = append(fields, t.fieldOf(&schema.Plan.Fields[i]))
	}
	return fields
}

func (t *Tracer) fieldOf(plan *value.Plan) eventField {
	field := eventField{key: t.thaw(capture.KeyOfField(plan.Key))}
	// Most fields are plain integers. Reading those directly avoids allocating a capture.Value.
	if plan.Type.Is(types.Int) {
		field.get = func(e *event.Event) lua.LValue { return vm.Int(plan.In(e.Body()).Word()) }
	} else {
		field.get = func(e *event.Event) lua.LValue { return t.thaw(t.codec.Decode(plan, e.Body())) }
	}
	return field
}

func (h *eventTables) newTable(schema *event.Schema) *eventTable {
	p := &eventTable{fields: h.fields(schema)}
	for _, header := range headerFields() {
		if !slices.ContainsFunc(p.fields, func(f eventField) bool { return f.key == header.key }) {
			p.fields = append(p.fields, header)
		}
	}
	if h.onlyReads {
		p.fields = slices.DeleteFunc(p.fields, func(f eventField) bool { return !slices.Contains(h.reads, f.key.String()) })
		p.reused = vm.NewTable(0, len(p.fields))
	}
	return p
}

func headerFields() (fields []eventField) {
	for _, header := range event.HeaderFields() {
		get := func(e *event.Event) lua.LValue { return vm.Int(header.Integer(e)) }
		if header.Integer == nil {
			get = func(e *event.Event) lua.LValue { return lua.LString(e.Site.Name) }
		}
		fields = append(fields, eventField{lua.LString(header.Name), get})
	}
	return fields
}

// fieldsRead returns the names of the fields that a function reads from its first parameter. only reports whether
// it does nothing else with the parameter, such as storing it, passing it on or assigning to its fields.
func fieldsRead(function *lua.LFunction) (names []string, only bool) {
	closure, isLua := vm.ClosureOf(function)
	switch {
	case !isLua:
		return nil, false
	case len(closure.Def.Params) == 0:
		return nil, !closure.Def.IsVararg
	}
	param := closure.Def.Params[0]
	isParam := func(e syntax.Expr) bool {
		name, ok := e.(*syntax.Name)
		return ok && name.Var == param
	}
	only = !param.Captured && param.Name != "_ENV"
	syntax.Walk(closure.Def, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Assign:
			only = only && !slices.ContainsFunc(n.Targets, func(target syntax.Expr) bool {
				index, ok := target.(*syntax.Index)
				return ok && isParam(index.Object)
			})
		case *syntax.Index:
			if key, ok := n.Key.(*syntax.String); ok && isParam(n.Object) {
				names = append(names, key.Value)
				return false
			}
		case *syntax.Name:
			only = only && !isParam(n)
		}
		return true
	})
	return names, only
}
