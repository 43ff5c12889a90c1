package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/lua/vm"
	"gtr/runtime/sink/text"
	"gtr/runtime/value/event"
)

// A columnsModule is the module gtr.columns. It has the parts of the modules report and units
// that let an event's line be printed without entering Lua.
type columnsModule struct {
	*Tracer
	// units gives the Go form of each of the module's functions that formats a number.
	units map[lua.LValue]text.Unit
	// pure is the set of formatting functions whose result depends only on their argument.
	pure *lua.LTable
}

func (t *Tracer) openColumns(L *lua.LState) int {
	m := &columnsModule{Tracer: t, units: map[lua.LValue]text.Unit{}, pure: vm.NewTable(0, 0)}
	module := t.newMethods(functions{
		"print":  m.print,
		"escape": func(L *lua.LState) int { return push(L, lua.LString(safetext.Line(vm.CheckString(L, 1)))) },
	})
	module.RawSetString("pure", m.pure)
	for name, unit := range map[string]text.Unit{"size": text.AppendSize, "time": text.AppendTime, "ms": text.AppendMilliseconds} {
		function := L.NewFunction(func(L *lua.LState) int { return push(L, lua.LString(unit(nil, vm.CheckFloat(L, 1)))) })
		m.units[function] = unit
		module.RawSetString(name, function)
	}
	return push(L, module)
}

// print takes an event, a list of report.Column, and the function cell(column, row) that gives the
// text of any cell. It must be the event's first subscription.
func (m *columnsModule) print(L *lua.LState) int {
	topic, list := event.Topic{Event: checkSelf[emitter](L, "event").Event}, vm.CheckTable(L, 2)
	p := &columnPrinter{cell: vm.CheckFunction(L, 3), rows: eventTables{tracer: m.Tracer, fields: m.emittedFields, onlyReads: true}}
	var columns []text.Column
	for i := range vm.Length(list) {
		described, isTable := vm.RawGet(list, vm.Int(i+1)).(*lua.LTable)
		if !isTable {
			return fail(L, callError("column %d is not a table", i+1))
		}
		columns, p.described = append(columns, m.columnOf(L, described, &p.rows)), append(p.described, described)
	}
	p.Columns = m.output.Text.NewColumns(columns)
	m.session.Handlers.Subscribe(topic, p)
	return 0
}

// columnOf also adds the fields that host code would need for the column to rows.
func (m *columnsModule) columnOf(L *lua.LState, described *lua.LTable, rows *eventTables) text.Column {
	get := func(key lua.LValue) lua.LValue { return vm.Get(L, described, key) }
	width, isInteger := vm.ToInt(get(vm.Int(2)))
	if !isInteger || width < -99 || width > 99 {
		fail(L, callError("the width of the column %s must be an integer from -99 to 99", vm.ToString(L, get(vm.Int(1)))))
	}
	source, show, absent := get(vm.Int(3)), get(vm.Int(4)), get(lua.LString("absent"))
	column := text.Column{Width: int(width), Absent: "-", Pure: lua.LVAsBool(get(lua.LString("pure")))}
	if lua.LVAsBool(absent) {
		column.Absent = safetext.Line(vm.ToString(L, absent))
	}
	// A function that gets the whole row may change it, so the columns after it are left to host code too.
	rowIsIntact := rows.onlyReads
	if function, isFunction := source.(*lua.LFunction); isFunction {
		reads, onlyReads := fieldsRead(function)
		for _, name := range reads {
			column.Inputs = append(column.Inputs, types.Key{Name: name})
		}
		rows.reads, rows.onlyReads, column.Computed = append(rows.reads, reads...), rows.onlyReads && onlyReads, true
	} else if key, isField := capture.FieldKey(m.freeze(source)); isField {
		column.Inputs, column.Unit = []types.Key{key}, m.units[show]
		column.Computed = !rowIsIntact || lua.LVAsBool(show) && column.Unit == nil
		column.Pure = column.Pure || lua.LVAsBool(show) && lua.LVAsBool(vm.RawGet(m.pure, show))
		if column.Computed || column.Unit != nil {
			rows.reads = append(rows.reads, source.String())
		}
	} else {
		fail(L, callError("the column %s needs the name of a field, or a function", vm.ToString(L, get(vm.Int(1)))))
	}
	column.Pure = column.Pure && rows.onlyReads
	return column
}

// A columnPrinter is the subscriber that prints the lines of report.events. It is a session.Formatter.
type columnPrinter struct {
	*text.Columns
	described []*lua.LTable
	cell      *lua.LFunction
	rows      eventTables
}

func (p *columnPrinter) Write(e *event.Event) (err error) {
	var row *lua.LTable
	p.Columns.Write(e, func(column int) (string, bool) {
		if row == nil {
			row = p.rows.of(e)
		}
		var results []lua.LValue
		if results, err = p.rows.tracer.callForResults(p.cell, p.described[column], row); err != nil {
			return "", false
		}
		return results[0].String(), true
	})
	return err
}
