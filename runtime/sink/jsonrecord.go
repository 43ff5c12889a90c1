package sink

import (
	"gtr/compiler/capture"
	"gtr/runtime/sink/jsonl"
)

// WriteEvent writes a table of data as the fields of an event. origin gives the members that every event has.
func (j *JSON) WriteEvent(name string, origin func(member string) capture.Value, fields *capture.Table) {
	j.write("event", func(l *jsonl.Line) {
		l.Key("name").String(name)
		for _, member := range []string{"time", "cpu", "pid", "tid", "site"} {
			l.Key(member)
			j.value(origin(member))
		}
		l.Key("fields").Object(func() { j.entries(fields) })
	})
}
