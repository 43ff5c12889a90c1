package api

import (
	"io"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/cli/output"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/lua/vm"
	"gtr/runtime/sink"
	"gtr/runtime/sink/text"
	"gtr/runtime/value/state"
)

// Output is where a script's print and printf go.
type Output struct {
	Results *output.Stream
	Text    *text.Printer
	// JSON is nil unless the results are JSON.
	JSON *sink.JSON
	// Screen is nil unless the results are text on a terminal.
	Screen *Screen
	// StackFile is the result of output.stack_file, or "".
	StackFile string
	// ByContainer is the result of output.by_container.
	ByContainer bool
	// Exporter is nil if the run can save no files.
	Exporter *sink.Exporter
}

// A Screen is the terminal that results go to.
type Screen struct {
	Size   func() (columns, rows int)
	Colour bool
	// Shared says that the REPL's prompt is on it too, so it must not be cleared.
	Shared bool
}

// printFunctions returns the builtins that write results. They escape control characters, because any string may
// come from a traced program and could otherwise act on the terminal. Only printf's format is written as it is,
// since that is the script's own text.
func (t *Tracer) printFunctions() functions {
	out := t.output
	var spare []byte
	return functions{
		"print": t.print, "frame_of": t.frameOf,
		"printf": func(L *lua.LState) int {
			// A __tostring may call printf too, and must not get the same buffer.
			text := spare
			spare = nil
			text = vm.AppendFormatted(text[:0], L, safetext.Text)
			_, _ = out.Results.Write(text)
			spare = text
			return 0
		},
		"output.is_json":    returning(lua.LBool(out.JSON != nil)),
		"output.stack_file": returning(textOrNil(out.StackFile)),
		"output.record":     t.printRecord,
		"output.timeline":   t.newTimeline,
		"output.write": func(L *lua.LState) int {
			out.Results.HasScriptsFormat.Store(true)
			out.Results.WriteUnwrapped([]byte(vm.CheckString(L, 1)))
			return 0
		},
		"terminal.size": func(L *lua.LState) int {
			if out.Screen == nil {
				return push(L, lua.LNil)
			}
			columns, rows := out.Screen.Size()
			return push(L, vm.Int(int64(columns))) + push(L, vm.Int(int64(rows)))
		},
		"terminal.redraw": func(*lua.LState) int {
			if out.Screen != nil && !out.Screen.Shared {
				out.Results.WriteUnwrapped([]byte(terminal.Clear))
			}
			return 0
		},
	}
}

// print implements the builtin. If its only argument is a map or an aggregation, that is written as one JSON object
// when the results are JSON, and is fitted to the width of a terminal.
func (t *Tracer) print(L *lua.LState) int {
	switch out := t.output; {
	case L.GetTop() != 1:
	case out.JSON != nil && t.printObject(L, out.JSON):
		return 0
	case out.Screen != nil:
		if text, isState := t.showState(L); isState {
			_, _ = io.WriteString(out.Results, text+"\n")
			return 0
		}
	}
	_, _ = t.output.Results.Write(printedLine(L))
	return 0
}

// plainTables formats states for tostring(), whose result must not depend on the terminal.
func (t *Tracer) plainTables() text.Tables { return t.output.Text.Plain() }

// showState formats the first argument for the terminal, if it is a map, an aggregation or a histogram.
func (t *Tracer) showState(L *lua.LState) (text string, isState bool) {
	tables, value := t.output.Text.Tables, L.Get(1)
	if _, is := objectOf[tallies](value); is {
		return tables.Aggregation(checkSnapshot(L)), true
	}
	if m, is := objectOf[hostMap](value); is {
		return tables.Rows(m.Decl.Name, checkRows(L)), true
	}
	if tally, is := objectOf[*state.Tally](value); is {
		return tables.Histogram(tally.Decl.Name, tally), true
	}
	return "", false
}

func (t *Tracer) printRecord(L *lua.LState) int {
	name, record := vm.CheckString(L, 1), t.freeze(vm.CheckTable(L, 2)).(*capture.Table)
	if problem := whyNotData(record); problem != "" {
		return fail(L, badArgument(L, 2, "%s", problem))
	}
	switch json := t.output.JSON; {
	case json == nil:
		t.output.Text.WriteRecord(name, record)
	case L.Get(3) == lua.LNil:
		json.WriteRecord(name, record)
	default:
		origin := vm.CheckTable(L, 3)
		json.WriteEvent(name, func(member string) capture.Value { return t.scalarOrNil(vm.Field(origin, member)) }, record)
	}
	return 0
}

func (t *Tracer) scalarOrNil(value lua.LValue) capture.Value {
	if value.Type() == lua.LTTable {
		return nil
	}
	return t.freeze(value)
}

// whyNotData returns the reason why a table cannot be written as a record, or "" if it can. It replaces
// each json.null in the table by nil.
func whyNotData(record *capture.Table) string { return new(dataCheck).problem(record, nil) }

// maxRecordValues limits the size of a written record. A few small tables that refer to each other many times could
// otherwise expand to any size.
const maxRecordValues = 1_000_000

type dataCheck struct{ values int }

func (c *dataCheck) problem(v capture.Value, within []*capture.Table) string {
	if c.values++; c.values > maxRecordValues {
		return "the table holds more than " + strconv.Itoa(maxRecordValues) + " values"
	}
	switch v := v.(type) {
	case capture.Bool, capture.Int, capture.Float, capture.String, capture.Pointer, capture.Packed, capture.Container:
		return ""
	case *capture.State:
		return "the table holds " + capture.Describe(v) + ", which is no data; value() or rows() gives what it holds"
	case *capture.Table:
		if slices.Contains(within, v) {
			return "the table holds itself"
		}
		for i, entry := range v.Entries {
			if entry.Value == (capture.Opaque{Description: "a json.null"}) {
				v.Entries[i].Value = nil
				continue
			}
			if _, isField := capture.FieldKey(entry.Key); !isField {
				return "a key must be a name or a position, not " + capture.Describe(entry.Key)
			}
			if problem := c.problem(entry.Value, append(within, v)); problem != "" {
				return problem
			}
		}
		return ""
	}
	return "the table holds " + capture.Describe(v) + ", which is no data"
}

func printedLine(L *lua.LState) (line []byte) {
	for i := 1; i <= L.GetTop(); i++ {
		if i > 1 {
			line = append(line, '\t')
		}
		line = append(line, vm.ToString(L, L.Get(i))...)
	}
	return append(safetext.Escape(line, 0), '\n')
}

// formattedText returns what printf makes of its arguments.
func formattedText(L *lua.LState) []byte { return vm.AppendFormatted(nil, L, safetext.Text) }

// printObject writes the first argument as a JSON object if it is a map, an aggregation or a record, and reports
// whether it did.
func (t *Tracer) printObject(L *lua.LState, json *sink.JSON) bool {
	value := L.Get(1)
	if _, is := objectOf[tallies](value); is {
		json.WriteAggregation(checkSnapshot(L))
	} else if tally, is := objectOf[*state.Tally](value); is {
		json.WriteTally(tally)
	} else if m, is := objectOf[hostMap](value); is {
		json.WriteMap(state.Table{Name: m.Decl.Name, Rows: checkRows(L)})
	} else if m, is := objectOf[objectMap](value); is && !m.IsOutput() {
		json.WriteMap(state.Table{Name: m.Name, Rows: checkRows(L)})
	} else if s, is := objectOf[shared](value); is {
		json.WriteRecord(s.Decl.Name, s.Record())
	} else if record := t.recordOf(value); record != nil {
		json.WriteRecord("", record)
	} else {
		return false
	}
	return true
}

// recordOf returns the frozen form of a record that came from a probe. It returns nil for any other value, and for
// a record in which host code has stored something that is not data.
func (t *Tracer) recordOf(value lua.LValue) *capture.Table {
	if vm.TypeName(value) != recordName {
		return nil
	}
	if record, is := t.freeze(value).(*capture.Table); is && whyNotData(record) == "" {
		return record
	}
	return nil
}
