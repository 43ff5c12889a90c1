package text

import (
	"fmt"
	"strconv"
	"strings"

	"gtr/compiler/capture"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

// Tables formats aggregations and maps. No result ends in a newline.
type Tables struct {
	Codec *value.Codec
	Style
	// isAverage says that the floats at hand are averages, which are rounded. Any other is shown whole.
	isAverage bool
}

// Plain returns Tables that use no colour and truncate nothing.
func (t Tables) Plain() Tables { return Tables{Codec: t.Codec} }

// Aggregation returns an aggregation as a number, a table or histograms.
func (t Tables) Aggregation(snapshot *state.Snapshot) string {
	switch decl := snapshot.Decl; {
	case state.IsKeyed(decl) && decl.Kind == capture.Hist && len(snapshot.Rows) > 0:
		return t.histograms(snapshot)
	case state.IsKeyed(decl):
		return t.Rows(decl.Name, snapshot.Rows)
	case decl.Kind == capture.Hist:
		return t.Histogram(decl.Name, snapshot.Whole)
	case decl.Kind == capture.Stats:
		return t.Rows(decl.Name, []state.Row{{Key: &capture.Table{}, Tally: snapshot.Whole}})
	}
	t.isAverage = true
	return t.cell(snapshot.Whole.Value())
}

// Titled is Aggregation, with the aggregation's name added where no heading shows it.
func (t Tables) Titled(snapshot *state.Snapshot) string {
	decl, text := snapshot.Decl, t.Aggregation(snapshot)
	switch {
	case decl.Kind == capture.Stats && (!state.IsKeyed(decl) || len(snapshot.Rows) > 0):
		return decl.Name + ":\n" + text
	case !state.IsKeyed(decl) && decl.Kind != capture.Hist:
		return decl.Name + ": " + text
	}
	return text
}

// Rows returns a table of keys and values, with the largest value first.
func (t Tables) Rows(name string, rows []state.Row) string {
	if len(rows) == 0 {
		return name + ": empty"
	}
	rows, _ = state.Sorted(rows, "value")
	var columns table
	t.addColumns(&columns, rows, "key", func(r state.Row) capture.Value { return r.Key })
	t.isAverage = rows[0].Tally != nil
	t.addColumns(&columns, rows, name, state.Row.Result)
	return columns.draw(t.Style)
}

// addColumns adds a column for a part of the rows, or one for each of its fields.
func (t Tables) addColumns(columns *table, rows []state.Row, heading string, part func(state.Row) capture.Value) {
	values := make([]state.Row, len(rows))
	var plain bool
	for i, row := range rows {
		values[i].Value = part(row)
		_, isRecord := values[i].Value.(*capture.Table)
		plain = plain || !isRecord
	}
	if plain {
		t.addColumn(columns, heading, values)
		return
	}
	for _, field := range state.FieldsOf(values, state.Row.Result) {
		name, named := field.(capture.String)
		if !named {
			name = capture.String(heading + t.Codec.Text(field))
		}
		t.addColumns(columns, values, string(name), func(r state.Row) capture.Value { return state.FieldOf(r.Value, field) })
	}
}

func (t Tables) addColumn(columns *table, heading string, values []state.Row) {
	c := column{cells: append(make([]string, 0, 1+len(values)), heading)}
	for _, row := range values {
		c.cells = append(c.cells, t.cell(row.Value))
		switch row.Value.(type) {
		case capture.Int, capture.Unsigned, capture.Float:
			c.layout = rightAligned
		case capture.Packed:
			c.layout = below
		}
	}
	*columns = append(*columns, c)
}

// cell returns a value as a table shows it. A traced program chooses its own
// strings, so any that could act on a terminal is quoted.
func (t Tables) cell(v capture.Value) string {
	switch v := v.(type) {
	case capture.Int:
		return strconv.FormatInt(int64(v), 10)
	case capture.Float:
		if t.isAverage {
			return strconv.FormatFloat(float64(v), 'f', 2, 64)
		}
	case capture.String:
		if v == "" || !value.IsPrintable(string(v)) {
			return strconv.Quote(string(v))
		}
	}
	return t.Codec.Text(v)
}

func (t Tables) histograms(snapshot *state.Snapshot) string {
	rows, _ := state.Sorted(snapshot.Rows, "value")
	parts := make([]string, len(rows))
	for i, row := range rows {
		fields := []capture.Entry{{Value: row.Key}}
		if record, ok := row.Key.(*capture.Table); ok {
			fields = record.Entries
		}
		var labels []string
		var stacks string
		for _, field := range fields {
			label := t.cell(field.Value)
			if _, isStack := field.Value.(capture.Packed); isStack {
				stacks, label = stacks+value.Indent(label)+"\n", "stack"
			} else if name, named := field.Key.(capture.String); named {
				label = string(name) + " = " + label
			}
			labels = append(labels, label)
		}
		parts[i] = fmt.Sprintf("%s[%s]:\n%s%s", snapshot.Decl.Name, strings.Join(labels, ", "), stacks, t.Histogram("range", row.Tally))
	}
	return strings.Join(parts, "\n\n")
}
