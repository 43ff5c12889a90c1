package api

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

// An emitter is what event() returns.
type emitter struct{ *capture.Event }

func (e emitter) captured() capture.Value { return e.Event }

func (t *Tracer) newEmitter(L *lua.LState) int {
	return give(L, newObject(emitter{&capture.Event{Name: checkEventName(L)}}, t.classes.emitter))
}

func checkEventName(L *lua.LState) string {
	if L.Get(1) != lua.LNil {
		return vm.CheckString(L, 1)
	}
	return cmp.Or(vm.CallSite(L).Variable, "event")
}

func (t *Tracer) emitterClass() *lua.LTable {
	class := t.newClass("event", functions{"__tostring": func(L *lua.LState) int {
		return give(L, lua.LString("event: "+self[emitter](L, "event").Name))
	}})
	class.RawSetString("__index", t.newMethods(functions{
		"emit": onlyInProbes(":emit()"),
		"on": func(L *lua.LState) int {
			event, function := self[emitter](L, "event").Event, vm.CheckFunction(L, 2)
			t.session.On(event, t.newListener(function, t.emittedFields).handle)
			return 0
		},
	}))
	return class
}

// A listener passes events to a Lua function, as tables.
//
// A new table costs several times as much as the call. Most handlers only read
// e.name, and cannot tell that they get the same table each time, with only those fields.
type listener struct {
	tracer    *Tracer
	function  *lua.LFunction
	fields    func(*object.Record) []eventField // but for the header's
	onlyReads bool
	reads     []string
	plans     map[*object.Record]*plan
}

func (t *Tracer) newListener(function *lua.LFunction, fields func(*object.Record) []eventField) *listener {
	l := &listener{tracer: t, function: function, fields: fields, plans: map[*object.Record]*plan{}}
	l.reads, l.onlyReads = fieldsRead(function)
	return l
}

// A plan fills the table for the events of one emit.
type plan struct {
	fields []eventField
	reused *lua.LTable
}

type eventField struct {
	key lua.LValue
	get func(session.Event) lua.LValue
}

func (l *listener) handle(e session.Event) error {
	p := l.plans[e.Schema]
	if p == nil {
		p = l.newPlan(e.Schema)
		l.plans[e.Schema] = p
	}
	table := p.reused
	if table == nil {
		table = vm.NewTable(0, len(p.fields))
		table.Metatable = l.tracer.classes.record
	}
	for _, field := range p.fields {
		table.RawSet(field.key, field.get(e))
	}
	return l.tracer.call(l.function, table)
}

func (t *Tracer) emittedFields(schema *object.Record) (fields []eventField) {
	for i, field := range schema.Type.Fields {
		offset := schema.Type.FieldOffset(i)
		at := func(e session.Event) types.Datum {
			return types.Datum{Type: &schema.Type.Fields[i].Type, Memory: e.Body()[offset:]}
		}
		get := func(e session.Event) lua.LValue { return t.thaw(t.session.Codec.Decode(at(e))) }
		if field.Type.Kind == types.Int && field.Type.PayloadOffset() == 0 { // most are, and need be boxed only once
			get = func(e session.Event) lua.LValue { return vm.Int(at(e).Word()) }
		}
		fields = append(fields, eventField{t.thaw(capture.KeyOfField(field.Key)), get})
	}
	return fields
}

func (l *listener) newPlan(schema *object.Record) *plan {
	p := &plan{fields: l.fields(schema)}
	for _, header := range headerFields() {
		if !slices.ContainsFunc(p.fields, func(f eventField) bool { return f.key == header.key }) {
			p.fields = append(p.fields, header)
		}
	}
	if l.onlyReads {
		p.fields = slices.DeleteFunc(p.fields, func(f eventField) bool { return !slices.Contains(l.reads, f.key.String()) })
		p.reused = vm.NewTable(0, len(p.fields))
	}
	return p
}

func headerFields() []eventField {
	return []eventField{
		{lua.LString("time"), func(e session.Event) lua.LValue { return vm.Int(e.Time()) }},
		{lua.LString("cpu"), func(e session.Event) lua.LValue { return vm.Int(int64(e.CPU())) }},
		{lua.LString("pid"), func(e session.Event) lua.LValue { return vm.Int(int64(e.PID())) }},
		{lua.LString("tid"), func(e session.Event) lua.LValue { return vm.Int(int64(e.TID())) }},
		{lua.LString("site"), func(e session.Event) lua.LValue { return lua.LString(e.Site.Name) }},
	}
}

// fieldsRead returns the names that a function reads from its first parameter, and
// whether that is all that it does with it.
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
