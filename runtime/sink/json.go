package sink

import (
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/session"
	"gtr/runtime/sink/jsonl"
	"gtr/runtime/value/state"
)

// JSON writes results as objects, one a line.
type JSON struct {
	session *session.Session
	line    jsonl.Line
}

// newJSON also has all text that the session prints become objects.
func newJSON(s *session.Session) *JSON {
	s.Output.Wrap = func(dst, text []byte) []byte {
		l := jsonl.Line(dst)
		if len(text) > 0 {
			l.Begin("text")
			l.Key("text").String(string(text))
			l.End()
		}
		return l
	}
	return &JSON{session: s}
}

func (j *JSON) write(kind string, fill func(l *jsonl.Line)) {
	j.line = j.line[:0]
	j.line.Begin(kind)
	fill(&j.line)
	j.line.End()
	j.session.Output.WriteAsIs(j.line)
}

func (j *JSON) event(e session.Event) {
	header := func(l *jsonl.Line) {
		l.Key("time").Int(e.Time())
		l.Key("cpu").Int(int64(e.CPU()))
		l.Key("pid").Int(int64(e.PID()))
		l.Key("tid").Int(int64(e.TID()))
		l.Key("site").String(e.Site.Name)
	}
	if e.Schema.Kind == object.SampleRecord {
		j.write("sample", func(l *jsonl.Line) {
			header(l)
			j.sample(e.Fields())
		})
		return
	}
	j.write("event", func(l *jsonl.Line) {
		l.Key("name").String(e.Schema.Event.Name)
		header(l)
		l.Key("fields").Object(func() { j.fields(e.Fields()) })
	})
}

func (j *JSON) fields(record types.Datum) {
	for i, field := range record.Type.Fields {
		j.key(capture.KeyOfField(field.Key))
		j.value(j.session.Codec.Decode(record.Field(i)))
	}
}

func (j *JSON) sample(record types.Datum) {
	var stacks []capture.Packed
	for i, field := range record.Type.Fields {
		switch d, name := record.Field(i), field.Key.Name; {
		case name == object.SampleRaw:
		case (name == object.SampleIP || name == object.SampleAddr) && field.Type.Kind.IsWord():
			j.line.Key(name).Hex(uint64(d.Word()))
		case field.Type.Kind == types.Stack:
			words, _ := d.Buffer()
			stacks = append(stacks, capture.Packed{Kind: types.Stack, Data: string(words)})
		default:
			j.line.Key(name)
			j.value(j.session.Codec.Decode(d))
		}
	}
	if stacks != nil {
		j.line.Key("stack")
		j.stack(stacks...)
	}
}

func (j *JSON) key(key capture.Value) { j.line.Key(j.session.Codec.Text(key)) }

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

// stack writes the frames as text shows them, where each has a line.
func (j *JSON) stack(parts ...capture.Packed) {
	j.line.Array(func() {
		for _, part := range parts {
			for frame := range strings.Lines(j.session.Codec.Text(part)) {
				j.line.String(strings.TrimSuffix(frame, "\n"))
			}
		}
	})
}

// record writes an array if the fields have only positions.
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
	rows, _ = state.Sorted(rows, "value") // any rows can be sorted so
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

// Aggregation writes a snapshot: its rows, or if it has none its whole tally.
func (j *JSON) Aggregation(s *state.Snapshot) {
	if !state.IsKeyed(s.Decl) {
		j.Tally(s.Whole)
		return
	}
	j.aggregation(s.Decl, func() { j.rows(s.Rows) })
}

// Tally writes one value of an aggregation.
func (j *JSON) Tally(t *state.Tally) {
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

// Map writes a map's entries.
func (j *JSON) Map(name string, rows []state.Row) {
	j.write("map", func(l *jsonl.Line) {
		l.Key("name").String(name)
		j.rows(rows)
	})
}

// Record writes a table of data, whose name may be "".
func (j *JSON) Record(name string, t *capture.Table) {
	j.write("record", func(l *jsonl.Line) {
		if name != "" {
			l.Key("name").String(name)
		}
		l.Key("fields").Object(func() { j.entries(t) })
	})
}

func (j *JSON) loss(loss session.Loss) {
	j.write("loss", func(l *jsonl.Line) {
		l.Key("cause").String(loss.Cause.String())
		l.Key("count").Int(loss.Count)
		l.Key("what").String(loss.What)
		if loss.At.File != nil {
			l.Key("at").String(loss.At.String())
		}
	})
}
