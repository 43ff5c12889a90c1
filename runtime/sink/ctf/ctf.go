// Package ctf writes events and samples in the Common Trace Format 1.8. A trace is a folder with
// two files: a text that declares the types, and a binary stream of packets. A type is declared
// when its first record is written, so both files grow as the run goes on.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package ctf

import (
	"encoding/binary"
	"io"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// The files in a trace's folder.
const (
	MetadataFile = "metadata"
	StreamFile   = "stream"
)

const (
	magic      = 0xc1fc1fc1
	headerSize = 4 + 5*8
	packetSize = 256 << 10
)

// A class is a type of record as the trace declares it. Its late records have a class of their own.
type class struct {
	*trace.Type
	late bool
}

// A Writer streams a trace. After each Flush, the files hold a valid trace.
type Writer struct {
	metadata, stream io.Writer
	ids              map[class]int
	newMetadata      []byte // declarations that are not yet written
	packet           []byte
	begin, end       int64
	lost             int64
	err              error
}

// NewWriter begins a trace.
func NewWriter(metadata, stream io.Writer, run trace.Run) *Writer {
	return &Writer{
		metadata: metadata, stream: stream, ids: map[class]int{},
		newMetadata: []byte(describeRun(run)), packet: make([]byte, headerSize),
	}
}

// Write adds an event or a sample. CTF forbids time to go backwards in a stream, so a late record
// gets the time of the one before it, and a last field that says by how much it is late.
func (w *Writer) Write(r *trace.Record) error {
	c := class{r.Type, r.Time < w.end}
	id, known := w.ids[c]
	if !known {
		id = len(w.ids)
		w.ids[c], w.newMetadata = id, append(w.newMetadata, describeType(c, id)...)
	}
	if w.end = max(w.end, r.Time); len(w.packet) == headerSize {
		w.begin = w.end
	}
	w.u32(id)
	w.u64(uint64(w.end))
	w.u32(r.CPU)
	w.u32(r.PID)
	w.u32(r.TID)
	w.text(r.Comm)
	w.text(r.Site)
	for i, field := range r.Type.Fields {
		w.value(field, r.Values[i])
	}
	if r.Type.Kind == trace.Sample {
		w.location(r.IP)
		w.u64(r.Addr)
		w.u64(r.Period)
	}
	if r.Type.HasStack {
		w.stack(r.Stack)
	}
	if c.late {
		w.u64(uint64(w.end - r.Time))
	}
	if len(w.packet) >= packetSize {
		return w.Flush()
	}
	return w.err
}

func (w *Writer) u32(n int)    { w.packet = binary.LittleEndian.AppendUint32(w.packet, uint32(n)) }
func (w *Writer) u64(n uint64) { w.packet = binary.LittleEndian.AppendUint64(w.packet, n) }

func (w *Writer) text(text string) {
	w.packet = append(safetext.Escape(append(w.packet, text...), len(w.packet)), 0)
}

// location writes an address and its function's name. A user address is written as an offset in
// its file.
func (w *Writer) location(l *trace.Location) {
	if l == nil {
		w.u64(0)
		w.text("")
		return
	}
	address := l.Address
	if m := l.Mapping; m != nil && !m.Kernel {
		address += m.Offset - m.Start
	}
	w.u64(address)
	w.text(l.Lines[len(l.Lines)-1].Function)
}

func (w *Writer) stack(stack []*trace.Location) {
	w.u32(len(stack))
	for _, l := range stack {
		if w.location(l); l.Mapping != nil {
			w.text(l.Mapping.Path)
		} else {
			w.text("")
		}
	}
}

func (w *Writer) value(field trace.Field, v trace.Value) {
	if field.Optional {
		w.packet = append(w.packet, byte(v.Instead))
	}
	switch {
	case v.Instead != trace.Present:
	case field.Holds == trace.Text:
		w.packet = append(safetext.Escape(append(w.packet, v.Data...), len(w.packet)), 0)
	case field.Holds == trace.Boolean:
		w.packet = append(w.packet, byte(v.Word))
	default:
		w.u64(v.Word)
	}
}

// Flush writes all that was added.
func (w *Writer) Flush() error {
	if len(w.newMetadata) > 0 && w.err == nil {
		_, w.err = w.metadata.Write(w.newMetadata)
	}
	if w.newMetadata = w.newMetadata[:0]; len(w.packet) > headerSize {
		w.endPacket()
	}
	return w.err
}

func (w *Writer) endPacket() {
	whole := w.packet
	w.packet = whole[:0] // the header is filled in place
	w.u32(magic)
	bits := int64(len(whole)) * 8
	for _, n := range [...]int64{w.begin, w.end, bits, bits, w.lost} {
		w.u64(uint64(n))
	}
	if w.err == nil {
		_, w.err = w.stream.Write(whole)
	}
}

// Close flushes the trace, and records in it how many records were lost.
func (w *Writer) Close(lost int64) error {
	if w.Flush() == nil && lost > 0 {
		w.begin, w.lost = w.end, lost
		w.endPacket()
	}
	return w.err
}
