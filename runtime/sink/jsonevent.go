package sink

import (
	"unsafe"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/sink/jsonl"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// Format returns the format of an event, a sample, or the text of one print.
func (j *JSON) Format(schema *event.Schema) event.Format {
	switch {
	case schema.IsPrint() || schema.Foreign != nil:
		text := j.text.Format(schema)
		return func(dst []byte, e *event.Event) ([]byte, bool) {
			longer, ok := text(dst, e)
			return value.Rewrite(longer, len(dst), appendTextObject), ok
		}
	case schema.Kind == object.SampleRecord:
		return func(dst []byte, e *event.Event) ([]byte, bool) {
			w := jsonWriter{codec: j.codec, line: dst}
			w.line.Begin("sample")
			w.header(e)
			w.sampleFields(e)
			w.line.End()
			return w.line, true
		}
	}
	return j.eventFormat(schema)
}

func (j *JSON) eventFormat(schema *event.Schema) event.Format {
	var start jsonl.Line
	start.Begin("event")
	start.Key("name").String(schema.Event.Name)
	fields, keys := schema.Plan.Fields, make([]jsonl.Quoted, len(schema.Plan.Fields))
	for i := range fields {
		keys[i] = jsonl.Quote(j.codec.Text(capture.KeyOfField(fields[i].Key)))
	}
	return func(dst []byte, e *event.Event) ([]byte, bool) {
		w := jsonWriter{codec: j.codec, line: append(dst, start...)}
		w.header(e)
		w.line.QuotedKey(`"fields"`).Object(func() {
			for i := range fields {
				w.line.QuotedKey(keys[i])
				w.field(&fields[i], e.Body())
			}
		})
		w.line.End()
		return w.line, true
	}
}

func (j *jsonWriter) header(e *event.Event) {
	l := &j.line
	l.QuotedKey(`"time"`).Int(e.Time())
	l.QuotedKey(`"cpu"`).Int(int64(e.CPU()))
	l.QuotedKey(`"pid"`).Int(int64(e.PID()))
	l.QuotedKey(`"tid"`).Int(int64(e.TID()))
	l.QuotedKey(`"site"`).String(e.Site.Name)
}

// field writes a field's value. Integers and strings, which most events consist of, need no copy.
func (j *jsonWriter) field(plan *value.Plan, body []byte) {
	if d := plan.In(body); d.Tag() == types.TagPayload {
		switch d.Type.Kind {
		case types.Int:
			j.line.Int(d.Word())
			return
		case types.String:
			if data, cut := d.Buffer(); !cut {
				j.line.String(unsafe.String(unsafe.SliceData(data), len(data)))
				return
			}
		}
	}
	j.value(j.codec.Decode(plan, body))
}

func (j *jsonWriter) sampleFields(e *event.Event) {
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
			j.field(field, e.Body())
		}
	}
	if stacks != nil {
		j.line.Key("stack")
		j.stack(stacks...)
	}
}
