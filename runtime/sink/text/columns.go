package text

import (
	"bytes"
	"encoding/binary"
	"slices"

	"gtr/compiler/types"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// A Column says how to get one cell of an event's line.
type Column struct {
	// Width is negative for text that is aligned to the left.
	Width int
	// Inputs are the fields that the cell depends on. Unless the cell is Computed there is one.
	Inputs []types.Key
	// Unit may be nil. Absent is shown for nil.
	Unit   Unit
	Absent string
	// Computed says that host code gives the cell's text. Pure adds that equal inputs give equal
	// text, so that host code is asked only once for them.
	Computed, Pure bool
}

// Columns prints events as the lines of a table. If an event has a field "stack", that follows
// below its line.
type Columns struct {
	codec   *value.Codec
	results *output.Stream
	columns []Column
	// remembered has the cells of each pure column.
	remembered []cellCache
	rows       map[*event.Schema]*row
	line       []byte
}

// NewColumns returns Columns that write to the Printer's results.
func (p *Printer) NewColumns(columns []Column) *Columns {
	return &Columns{
		codec: p.Codec, results: p.results, columns: columns,
		remembered: make([]cellCache, len(columns)), rows: map[*event.Schema]*row{},
	}
}

// A row is the columns as they apply to the events of one schema.
type row struct {
	// number tells the schemas apart in the keys of remembered cells.
	number uint32
	cells  []cell
	stack  *value.Plan // may be nil
}

type cell struct {
	Column
	inputs []input
}

// An input is a field of the event or of its header. It is neither if the event has no such field.
type input struct {
	field  *value.Plan
	header *event.HeaderField
}

func (c *Columns) rowOf(schema *event.Schema) *row {
	if r := c.rows[schema]; r != nil {
		return r
	}
	r := &row{number: uint32(len(c.rows)), stack: schema.Plan.Field("stack")}
	for _, column := range c.columns {
		made := cell{Column: column}
		for _, key := range column.Inputs {
			made.inputs = append(made.inputs, findInput(schema, key))
		}
		// Host code knows what a unit makes of anything but an integer.
		if made.Unit != nil && !made.inputs[0].isIntegerOrNil() {
			made.Computed = true
		}
		r.cells = append(r.cells, made)
	}
	c.rows[schema] = r
	return r
}

func findInput(schema *event.Schema, key types.Key) input {
	if i := schema.Type.FieldIndex(key); i >= 0 {
		return input{field: &schema.Plan.Fields[i]}
	}
	headers := event.HeaderFields()
	if i := slices.IndexFunc(headers, func(h event.HeaderField) bool { return h.Name == key.Name }); i >= 0 {
		return input{header: &headers[i]}
	}
	return input{}
}

func (in input) isIntegerOrNil() bool {
	if in.field == nil {
		return in.header == nil || in.header.Integer != nil
	}
	t := in.field.Type
	return t.Kind == types.Int && !t.True && !t.False
}

// Format returns nil if each event of the schema needs host code. Otherwise its Format refuses
// only the events that have a stack, or an input that a pure column has not seen.
func (c *Columns) Format(schema *event.Schema) event.Format {
	r := c.rowOf(schema)
	if slices.ContainsFunc(r.cells, func(one cell) bool { return one.Computed && !one.Pure }) {
		return nil
	}
	return func(dst []byte, e *event.Event) ([]byte, bool) {
		if r.hasStack(e) {
			return dst, false
		}
		return c.appendLine(dst, r, e, nil)
	}
}

// Write prints any event. It calls compute for the text of the cells that need host code, and
// prints nothing if that returns false.
func (c *Columns) Write(e *event.Event, compute func(column int) (string, bool)) {
	r := c.rowOf(e.Schema)
	line, ok := c.appendLine(c.line[:0], r, e, compute)
	if c.line = line; !ok {
		return
	}
	if _, _ = c.results.Write(c.line); !r.hasStack(e) {
		return
	}
	// Each frame is a write of its own, so that it gets a timestamp like any line of a handler.
	for frame := range bytes.FieldsFuncSeq(c.codec.AppendText(nil, r.stack, e.Body()), func(r rune) bool { return r == '\n' }) {
		c.line = append(safetext.Escape(append(append(c.line[:0], "    "...), frame...), 0), '\n')
		_, _ = c.results.Write(c.line)
	}
}

func (r *row) hasStack(e *event.Event) bool {
	if r.stack == nil {
		return false
	}
	tag := r.stack.In(e.Body()).Tag()
	return tag != types.TagNil && tag != types.TagFalse
}

// appendLine changes nothing but dst if compute is nil, so any goroutine may then call it.
func (c *Columns) appendLine(dst []byte, r *row, e *event.Event, compute func(int) (string, bool)) (_ []byte, ok bool) {
	for i := range r.cells {
		if i > 0 {
			dst = append(dst, ' ')
		}
		one, start := &r.cells[i], len(dst)
		if !one.Computed {
			dst = c.appendField(dst, one, e)
		} else if dst, ok = c.appendComputed(dst, r, i, e, compute); !ok {
			return dst, false
		}
		dst = pad(dst, start, one.Width)
	}
	return append(dst, '\n'), true
}

func (c *Columns) appendField(dst []byte, one *cell, e *event.Event) []byte {
	in, start := one.inputs[0], len(dst)
	switch {
	case in.header != nil && one.Unit != nil:
		return one.Unit(dst, float64(in.header.Integer(e)))
	case in.header != nil:
		return safetext.EscapeLine(in.header.Append(dst, e), start)
	case in.field == nil || in.field.In(e.Body()).Tag() == types.TagNil:
		return append(dst, one.Absent...)
	case one.Unit != nil:
		return one.Unit(dst, float64(e.Word(in.field)))
	}
	switch dst = c.codec.AppendText(dst, in.field, e.Body()); in.field.Type.Kind {
	case types.Int:
		return dst
	case types.Stack:
		return safetext.Escape(dst, start)
	}
	// A newline in traced text could pass for the start of another event.
	return safetext.EscapeLine(dst, start)
}

func (c *Columns) appendComputed(dst []byte, r *row, i int, e *event.Event, compute func(int) (string, bool)) (_ []byte, ok bool) {
	one, start := &r.cells[i], len(dst)
	if one.Pure {
		dst = binary.LittleEndian.AppendUint32(dst, r.number)
		for _, in := range one.inputs {
			if in.field != nil {
				dst = in.field.AppendIdentity(dst, e.Body())
			} else if in.header != nil {
				dst = append(in.header.Append(dst, e), 0)
			}
		}
		if text, found := c.remembered[i].texts[string(dst[start:])]; found {
			return append(dst[:start], text...), true
		}
	}
	if compute == nil {
		return dst, false
	}
	text, ok := compute(i)
	if ok && one.Pure {
		c.remembered[i].add(string(dst[start:]), text)
	}
	return append(dst[:start], text...), ok
}

// pad brings dst[start:] to a width, as printf does.
func pad(dst []byte, start, width int) []byte {
	end := len(dst)
	for range max(width, -width) - (end - start) {
		dst = append(dst, ' ')
	}
	if spaces := len(dst) - end; width > 0 && spaces > 0 {
		copy(dst[start+spaces:], dst[start:end])
		for i := range spaces {
			dst[start+i] = ' '
		}
	}
	return dst
}

// A cellCache maps the inputs of a pure column to its text. It starts afresh when it is full.
type cellCache struct {
	texts map[string]string
	size  int
}

func (c *cellCache) add(inputs, text string) {
	const maxSize, entrySize = 2 << 20, 64
	if c.texts == nil || c.size > maxSize {
		*c = cellCache{texts: map[string]string{}}
	}
	c.texts[inputs] = text
	c.size += len(inputs) + len(text) + entrySize
}
