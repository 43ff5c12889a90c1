package sink

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/sink/jsonl"
	"gtr/runtime/sink/text"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// JSON writes results as JSON objects, one on each line. It implements session.Printer.
type JSON struct {
	results *output.Stream
	codec   *value.Codec
	// text formats what has no object of its own.
	text *text.Printer
	line jsonl.Line
}

// WrapText is the output.Wrapper for JSON. It turns anything that is printed into a "text" object.
func WrapText(dst, text []byte) []byte {
	l := jsonl.Line(dst)
	if len(text) > 0 {
		l.Begin("text")
		l.Key("text").String(string(text))
		l.End()
	}
	return l
}

// NewJSON returns a printer for a stream that was made with WrapText. The text printer must write
// to the same stream.
func NewJSON(results *output.Stream, text *text.Printer) *JSON {
	return &JSON{results: results, codec: text.Codec, text: text}
}

func (j *JSON) write(kind string, fill func(l *jsonl.Line)) {
	j.line = j.line[:0]
	j.line.Begin(kind)
	fill(&j.line)
	j.line.End()
	j.results.WriteUnwrapped(j.line)
}

// Write writes an event, a sample, or the text of one print.
func (j *JSON) Write(e *event.Event) error {
	header := func(l *jsonl.Line) {
		l.Key("time").Int(e.Time())
		l.Key("cpu").Int(int64(e.CPU()))
		l.Key("pid").Int(int64(e.PID()))
		l.Key("tid").Int(int64(e.TID()))
		l.Key("site").String(e.Site.Name)
	}
	switch {
	case e.Schema.IsPrint() || e.Schema.Foreign != nil:
		// Flushing at once gives each print an object of its own.
		defer j.text.Flush()
		return j.text.Write(e)
	case e.Schema.Kind == object.SampleRecord:
		j.write("sample", func(l *jsonl.Line) {
			header(l)
			j.sampleFields(e)
		})
	default:
		j.write("event", func(l *jsonl.Line) {
			l.Key("name").String(e.Schema.Event.Name)
			header(l)
			l.Key("fields").Object(func() { j.eventFields(e) })
		})
	}
	return nil
}

// Flush does nothing, since Write holds nothing back.
func (j *JSON) Flush() {}

func (j *JSON) eventFields(e *event.Event) {
	for i := range e.Schema.Plan.Fields {
		field := &e.Schema.Plan.Fields[i]
		j.key(capture.KeyOfField(field.Key))
		j.value(j.codec.Decode(field, e.Body()))
	}
}

func (j *JSON) sampleFields(e *event.Event) {
	known := &e.Schema.SampleFields
	var stacks []capture.Packed
	for i := range e.Schema.Plan.Fields {
		switch field := &e.Schema.Plan.Fields[i]; {
		case field == known.Raw:
		case (field == known.IP || field == known.Addr) && field.Type.Kind.IsWord():
			j.line.Key(field.Key.Name).Hex(uint64(e.Word(field)))
		case field.Type.Kind == types.Stack:
			words, _ := field.In(e.Body()).Buffer()
			stacks = append(stacks, capture.Packed{Kind: types.Stack, Data: string(words)})
		default:
			j.line.Key(field.Key.Name)
			j.value(j.codec.Decode(field, e.Body()))
		}
	}
	if stacks != nil {
		j.line.Key("stack")
		j.stack(stacks...)
	}
}

func (j *JSON) key(key capture.Value) { j.line.Key(j.codec.Text(key)) }

func (j *JSON) value(v capture.Value) {
	switch v := v.(type) {
	case capture.Bool:
		j.line.Bool(bool(v))
	case capture.Int:
		j.line.Int(int64(v))
	case capture.Float:
		j.line.Float(float64(v))
	case capture.Pointer:
		j.line.Hex(uint64(v))
	case capture.String:
		j.line.String(string(v))
	case capture.Packed:
		j.stack(v)
	case *capture.Table:
		j.record(v)
	default:
		j.line.Null()
	}
}

// stack writes an array with the text of each frame.
func (j *JSON) stack(parts ...capture.Packed) {
	j.line.Array(func() {
		for _, part := range parts {
			for _, frame := range j.codec.FrameTexts(part) {
				j.line.String(frame)
			}
		}
	})
}

// record writes an array if no field has a name, and otherwise an object.
func (j *JSON) record(t *capture.Table) {
	isNamed := func(e capture.Entry) bool {
		i, isInt := e.Key.(capture.Int)
		return !isInt || i < 1 || int64(i) > t.Length
	}
	if t.Length > 0 && !slices.ContainsFunc(t.Entries, isNamed) {
		j.line.Array(func() {
			for i := range t.Length {
				j.value(t.Get(capture.Int(i + 1)))
			}
		})
		return
	}
	j.line.Object(func() { j.entries(t) })
}

func (j *JSON) entries(t *capture.Table) {
	for _, entry := range t.Entries {
		j.key(entry.Key)
		j.value(entry.Value)
	}
}

func (j *JSON) tally(t *state.Tally) {
	if t.Decl.Kind != capture.Hist {
		j.value(t.Value())
		return
	}
	l := &j.line
	l.Object(func() {
		j.entries(t.Value().(*capture.Table))
		l.Key("buckets").Array(func() {
			for _, b := range t.Buckets() {
				l.Object(func() {
					l.Key("min").Int(b.Min)
					l.Key("max").Int(b.Max)
					l.Key("count").Int(b.Count)
				})
			}
		})
	})
}

func (j *JSON) rows(rows []state.Row) {
	rows, _ = state.Sorted(rows, "value") // Sorting by value cannot fail.
	l := &j.line
	l.Key("rows").Array(func() {
		for _, row := range rows {
			l.Object(func() {
				l.Key("key")
				j.value(row.Key)
				if l.Key("value"); row.Tally != nil {
					j.tally(row.Tally)
				} else {
					j.value(row.Value)
				}
			})
		}
	})
}

// WriteAggregation writes an aggregation's rows, or its one value if it has no keys.
func (j *JSON) WriteAggregation(s *state.Snapshot) {
	if !state.IsKeyed(s.Decl) {
		j.WriteTally(s.Whole)
		return
	}
	j.aggregation(s.Decl, func() { j.rows(s.Rows) })
}

// WriteTally writes one value of an aggregation.
func (j *JSON) WriteTally(t *state.Tally) {
	j.aggregation(t.Decl, func() {
		j.line.Key("value")
		j.tally(t)
	})
}

func (j *JSON) aggregation(decl *state.Decl, content func()) {
	j.write("aggregation", func(l *jsonl.Line) {
		l.Key("name").String(decl.Name)
		l.Key("kind").String(decl.Kind.String())
		content()
	})
}

// WriteMap writes a map's entries.
func (j *JSON) WriteMap(table state.Table) {
	j.write("map", func(l *jsonl.Line) {
		l.Key("name").String(table.Name)
		j.rows(table.Rows)
	})
}

// WriteRecord writes a table of data. Its name may be "".
func (j *JSON) WriteRecord(name string, t *capture.Table) {
	j.write("record", func(l *jsonl.Line) {
		if name != "" {
			l.Key("name").String(name)
		}
		l.Key("fields").Object(func() { j.entries(t) })
	})
}

// WriteLosses writes an object for each loss, so that a program need not parse the messages.
func (j *JSON) WriteLosses(losses loss.List) {
	for _, lost := range losses {
		j.write("loss", func(l *jsonl.Line) {
			l.Key("cause").String(lost.Cause.String())
			l.Key("count").Int(lost.Count)
			l.Key("what").String(lost.What)
			if lost.At.File != nil {
				l.Key("at").String(lost.At.String())
			}
		})
	}
}
