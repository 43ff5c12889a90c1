package sink

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/sink/jsonl"
	"gtr/runtime/sink/text"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

// JSON writes results as JSON objects, one on each line. It implements session.Printer.
type JSON struct {
	results *output.Stream
	// text formats what has no object of its own.
	text *text.Printer
	jsonWriter
}

// A jsonWriter appends gtr's values to a line.
type jsonWriter struct {
	codec *value.Codec
	line  jsonl.Line
}

// WrapText is the output.Wrapper for JSON. It turns anything that is printed into a "text" object.
func WrapText(dst, text []byte) []byte { return appendTextObject(dst, string(text)) }

func appendTextObject(dst []byte, text string) []byte {
	l := jsonl.Line(dst)
	if text != "" {
		l.Begin("text")
		l.QuotedKey(`"text"`).String(text)
		l.End()
	}
	return l
}

// NewJSON returns a printer for a stream that was made with WrapText. The text printer must write
// to the same stream.
func NewJSON(results *output.Stream, text *text.Printer) *JSON {
	return &JSON{results: results, text: text, jsonWriter: jsonWriter{codec: text.Codec}}
}

func (j *JSON) write(kind string, fill func(l *jsonl.Line)) {
	j.line = j.line[:0]
	j.line.Begin(kind)
	fill(&j.line)
	j.line.End()
	j.results.WriteUnwrapped(j.line)
}

func (j *jsonWriter) key(key capture.Value) { j.line.Key(j.codec.Text(key)) }

func (j *jsonWriter) value(v capture.Value) {
	switch v := v.(type) {
	case capture.Bool:
		j.line.Bool(bool(v))
	case capture.Int:
		j.line.Int(int64(v))
	case capture.Unsigned:
		j.line.Uint(uint64(v))
	case capture.Float:
		j.line.Float(float64(v))
	case capture.Pointer:
		j.line.Hex(uint64(v))
	case capture.String:
		j.line.String(string(v))
	case capture.Container:
		j.line.String(v.String())
	case capture.Packed:
		j.stack(v)
	case *capture.Table:
		j.record(v)
	default:
		j.line.Null()
	}
}

// stack writes an array with the text of each frame.
func (j *jsonWriter) stack(parts ...capture.Packed) {
	j.line.Array(func() {
		for _, part := range parts {
			for _, frame := range j.codec.FrameTexts(part) {
				j.line.String(frame)
			}
		}
	})
}

// record writes an array if no field has a name, and otherwise an object. An empty table is an
// object, unless json.array has marked it.
func (j *jsonWriter) record(t *capture.Table) {
	isNamed := func(e capture.Entry) bool {
		i, isInt := e.Key.(capture.Int)
		return !isInt || i < 1 || int64(i) > t.Length
	}
	marked := t.Meta != nil && t.Meta.Get(capture.String("__jsontype")) == capture.String("array")
	if (t.Length > 0 || marked) && !slices.ContainsFunc(t.Entries, isNamed) {
		j.line.Array(func() {
			for i := range t.Length {
				j.value(t.Get(capture.Int(i + 1)))
			}
		})
		return
	}
	j.line.Object(func() { j.entries(t) })
}

func (j *jsonWriter) entries(t *capture.Table) {
	for _, entry := range t.Entries {
		j.key(entry.Key)
		j.value(entry.Value)
	}
}

func (j *jsonWriter) tally(t *state.Tally) {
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

func (j *jsonWriter) rows(rows []state.Row) {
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
	if j.results.HasScriptsFormat.Load() {
		return
	}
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
