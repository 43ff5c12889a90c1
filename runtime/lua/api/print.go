package api

import (
	"io"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/lua/vm"
	"gtr/runtime/sink"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

// DefinePrinting defines print, printf and the output library. Any string may be
// a traced program's, so all escape what would act on a terminal; printf's format
// is the script's own. If json is not nil, it gets the values that have an object.
func (t *Tracer) DefinePrinting(json *sink.JSON) {
	define(t.vm, functions{
		"print": func(L *lua.LState) int {
			if json == nil || L.GetTop() != 1 || !t.printObject(L, json) {
				_, _ = t.session.Output.Write(printedLine(L))
			}
			return 0
		},
		"printf": func(L *lua.LState) int {
			text := vm.Format(L, 1)
			if safetext.Text(text) != text {
				text = formatEscaped(L)
			}
			_, _ = io.WriteString(t.session.Output, text)
			return 0
		},
		"output.is_json": func(L *lua.LState) int { return give(L, lua.LBool(json != nil)) },
		"output.record": func(L *lua.LState) int {
			name, record := vm.CheckString(L, 1), t.freeze(vm.CheckTable(L, 2)).(*capture.Table)
			if problem := whyNotData(record); problem != "" {
				return fail(L, badArgument(L, 2, "%s", problem))
			}
			if json != nil {
				json.Record(name, record)
			} else {
				_, _ = t.session.Output.Write(t.recordLine(name, record))
			}
			return 0
		},
	})
}

// whyNotData says what keeps a value from being written out, or returns "".
func whyNotData(record *capture.Table) string { return new(dataCheck).problem(record, nil) }

// maxRecordValues is needed since a few tables that share their parts may unfold to any size.
const maxRecordValues = 1_000_000

type dataCheck struct{ values int }

func (c *dataCheck) problem(v capture.Value, within []*capture.Table) string {
	if c.values++; c.values > maxRecordValues {
		return "the table holds more than " + strconv.Itoa(maxRecordValues) + " values"
	}
	switch v := v.(type) {
	case capture.Bool, capture.Int, capture.Float, capture.String, capture.Pointer, capture.Packed:
		return ""
	case *capture.Table:
		if slices.Contains(within, v) {
			return "the table holds itself"
		}
		for _, entry := range v.Entries {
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

// recordLine shows a record as an event is shown.
func (t *Tracer) recordLine(name string, record *capture.Table) []byte {
	line, stacks := name+":", ""
	for _, entry := range record.Entries {
		text := t.session.Codec.Text(entry.Value)
		if _, isStack := entry.Value.(capture.Packed); isStack {
			stacks += "\n" + value.Indent(text)
			continue
		}
		line += " "
		if key, named := entry.Key.(capture.String); named {
			line += string(key) + "="
		}
		if _, isText := entry.Value.(capture.String); isText && (text == "" || strings.ContainsAny(text, ` "`) || !value.IsPrintable(text)) {
			text = strconv.Quote(text)
		}
		line += text
	}
	return append(safetext.Escape([]byte(line+stacks), 0), '\n')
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

// formatEscaped applies a format that is known to fit its arguments, verb by verb.
func formatEscaped(L *lua.LState) string {
	var text strings.Builder
	for format, n := vm.CheckString(L, 1), 2; ; {
		literal, rest, found := strings.Cut(format, "%")
		if text.WriteString(literal); !found {
			return text.String()
		}
		length := len(rest) - len(strings.TrimLeft(rest, "-+ #.0123456789")) + 1
		verb, value := "%"+rest[:length], L.Get(n)
		if format = rest[length:]; verb != "%%" {
			n++
		}
		if strings.HasSuffix(verb, "s") { // before it is padded
			value = lua.LString(safetext.Text(vm.ToString(L, value)))
		}
		L.Push(lua.LString(verb))
		L.Push(value)
		text.WriteString(safetext.Text(vm.Format(L, L.GetTop()-1)))
		L.Pop(2)
	}
}

func (t *Tracer) printObject(L *lua.LState, json *sink.JSON) bool {
	value := L.Get(1)
	if _, is := objectOf[tallies](value); is {
		json.Aggregation(checkSnapshot(L))
	} else if tally, is := objectOf[*state.Tally](value); is {
		json.Tally(tally)
	} else if m, is := objectOf[hostMap](value); is {
		json.Map(m.Decl.Name, checkRows(L))
	} else if m, is := objectOf[objectMap](value); is && !m.IsOutput() {
		json.Map(m.Name, checkRows(L))
	} else if s, is := objectOf[shared](value); is {
		json.Record(s.Decl.Name, s.Record())
	} else if record := t.recordOf(value); record != nil {
		json.Record("", record)
	} else {
		return false
	}
	return true
}

// recordOf returns a record that came from a probe, unless host code has put something else in it.
func (t *Tracer) recordOf(value lua.LValue) *capture.Table {
	if vm.TypeName(value) != recordName {
		return nil
	}
	if record, is := t.freeze(value).(*capture.Table); is && whyNotData(record) == "" {
		return record
	}
	return nil
}
