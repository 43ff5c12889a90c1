package event

import "strconv"

// A HeaderField is one of the fields that every event has, unless its probe emitted one of that name.
type HeaderField struct {
	Name string
	// Integer is nil for the site, which is text.
	Integer func(*Event) int64
}

// HeaderFields returns them all.
func HeaderFields() []HeaderField {
	return []HeaderField{
		{"time", func(e *Event) int64 { return e.Time() }},
		{"cpu", func(e *Event) int64 { return int64(e.CPU()) }},
		{"pid", func(e *Event) int64 { return int64(e.PID()) }},
		{"tid", func(e *Event) int64 { return int64(e.TID()) }},
		{"site", nil},
	}
}

// Append appends the field's text.
func (h *HeaderField) Append(dst []byte, e *Event) []byte {
	if h.Integer == nil {
		return append(dst, e.Site.Name...)
	}
	return strconv.AppendInt(dst, h.Integer(e), 10)
}
