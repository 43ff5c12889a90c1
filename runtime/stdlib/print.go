package stdlib

import (
	"io"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/export/safe"
	"gtr/runtime/output"
	"gtr/runtime/state"
	"gtr/runtime/vm"
)

// DefinePrinting defines print and printf. Any string may be a traced program's,
// so both escape what would act on a terminal; printf's format is the script's
// own. If json is not nil, print gives it the values that have an object.
func (t *Tracer) DefinePrinting(json *output.JSON) {
	define(t.vm, functions{
		"print": func(L *lua.LState) int {
			if json == nil || L.GetTop() != 1 || !t.printObject(L, json) {
				_, _ = t.session.Output.Write(printedLine(L))
			}
			return 0
		},
		"printf": func(L *lua.LState) int {
			text := vm.Format(L, 1)
			if safe.Text(text) != text {
				text = formatEscaped(L)
			}
			_, _ = io.WriteString(t.session.Output, text)
			return 0
		},
	})
}

func printedLine(L *lua.LState) (line []byte) {
	for i := 1; i <= L.GetTop(); i++ {
		if i > 1 {
			line = append(line, '\t')
		}
		line = append(line, vm.ToString(L, L.Get(i))...)
	}
	return append(safe.Escape(line, 0), '\n')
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
			value = lua.LString(safe.Text(vm.ToString(L, value)))
		}
		L.Push(lua.LString(verb))
		L.Push(value)
		text.WriteString(safe.Text(vm.Format(L, L.GetTop()-1)))
		L.Pop(2)
	}
}

func (t *Tracer) printObject(L *lua.LState, json *output.JSON) bool {
	value := L.Get(1)
	if _, is := objectOf[tallies](value); is {
		json.Aggregation(checkSnapshot(L))
	} else if tally, is := objectOf[*state.Tally](value); is {
		json.Tally(tally)
	} else if m, is := objectOf[hostMap](value); is {
		json.Map(m.Decl.Name, checkRows(L))
	} else if s, is := objectOf[shared](value); is {
		json.Record(s.Record())
	} else if record := t.recordOf(value); record != nil {
		json.Record(record)
	} else {
		return false
	}
	return true
}

// recordOf returns a record that came from a probe, unless host code has put something else in it.
func (t *Tracer) recordOf(value lua.LValue) *capture.Table {
	if name := vm.TypeName(value); name != recordName {
		return nil
	}
	record, _ := t.freeze(value).(*capture.Table)
	if _, err := capture.TypeOf(record); record == nil || err != nil {
		return nil
	}
	return record
}
