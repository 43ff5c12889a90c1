// Package perfetto writes a timeline in Perfetto's trace format. A span becomes a slice on its
// thread's track, and an event or a sample becomes an instant. It needs only a few fields of
// Perfetto's very large schema, so it encodes them with protowire instead of generated code.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package perfetto

import (
	"bufio"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// The field numbers from perfetto_trace.proto. Each name starts with that of its message.
const (
	tracePacket                                                      = 1
	packetClocks, packetTime, packetSequence, packetEvent            = 6, 8, 10, 11
	packetFlags, packetClock, packetTrack                            = 13, 58, 60
	clocksClock, clocksPrimary, clockID, clockTime                   = 1, 2, 1, 2
	trackUUID, trackProcess, trackThread                             = 1, 3, 4
	processPID, processName                                          = 1, 6
	threadPID, threadTID, threadName                                 = 1, 2, 5
	eventAnnotation, eventType, eventTrack, eventCategory, eventName = 4, 9, 11, 22, 23

	annotationBool, annotationInt, annotationText      = 2, 4, 6
	annotationPointer, annotationName, annotationItems = 7, 10, 12
)

// The values of its enums.
const (
	sliceBegin, sliceEnd, instant = 1, 2, 3
	realtime, monotonic           = 1, 3
	stateCleared                  = 1
)

// maxTracks limits how many tracks the writer remembers having described. Describing one again
// does no harm.
const maxTracks = 1 << 16

// A Writer streams a trace. After each Flush, the file holds a valid trace.
type Writer struct {
	out   *bufio.Writer
	b     message
	names map[int64]string // by track
}

// NewWriter begins a trace.
func NewWriter(to io.Writer, run trace.Run) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 256<<10), names: map[int64]string{}}
	w.packet(func() {
		w.b.Int(packetFlags, stateCleared)
		w.b.Message(packetClocks, func() {
			for _, clock := range [][2]int64{{realtime, run.WallStart}, {monotonic, run.Start}} {
				w.b.Message(clocksClock, func() {
					w.b.Int(clockID, clock[0])
					w.b.Int(clockTime, clock[1])
				})
			}
			w.b.Int(clocksPrimary, monotonic)
		})
	})
	_ = w.send() // it only buffers
	return w
}

func (w *Writer) packet(fill func()) {
	w.b.Message(tracePacket, func() {
		w.b.Int(packetSequence, 1)
		fill()
	})
}

// send writes the encoded packets. It never splits one between two writes to the file, so a trace
// that is cut short ends with a whole packet.
func (w *Writer) send() error {
	if len(w.b) > w.out.Available() {
		_ = w.out.Flush() // the Write below returns the same error
	}
	_, err := w.out.Write(w.b)
	w.b = w.b[:0]
	return err
}

// Write adds a record. A span's start is earlier than records that are already written. That is
// allowed, since Perfetto sorts a file by time.
func (w *Writer) Write(r *trace.Record) error {
	track := w.describeThread(r)
	if r.Type.Kind != trace.Span {
		w.event(track, instant, r.Time, r)
	} else {
		w.event(track, sliceBegin, r.Time-r.Duration, r)
		w.event(track, sliceEnd, r.Time, nil)
	}
	return w.send()
}

// describeThread returns the track of a record's thread, and describes the track if it is new or
// its name has changed. A process gets the name of its main thread. Until that thread is seen, it
// has the name of the first one that was.
func (w *Writer) describeThread(r *trace.Record) (track int64) {
	process := int64(r.PID+1) << 32
	track = process | int64(uint32(r.TID+1))
	if name, known := w.names[track]; known && name == r.Comm {
		return track
	}
	if len(w.names) >= maxTracks {
		clear(w.names)
	}
	if _, known := w.names[process]; !known || r.TID == r.PID {
		w.describe(process, r.Comm, trackProcess, processName, func() { w.b.Int(processPID, int64(r.PID)) })
	}
	w.describe(track, r.Comm, trackThread, threadName, func() {
		w.b.Int(threadPID, int64(r.PID))
		w.b.Int(threadTID, int64(r.TID))
	})
	return track
}

func (w *Writer) describe(track int64, name string, kind, nameField protowire.Number, identify func()) {
	w.names[track] = name
	w.packet(func() {
		w.b.Message(packetTrack, func() {
			w.b.Int(trackUUID, track)
			w.b.Message(kind, func() {
				identify()
				w.b.String(nameField, safetext.Text(name))
			})
		})
	})
}

func (w *Writer) event(track, kind, time int64, r *trace.Record) {
	w.packet(func() {
		w.b.Int(packetTime, time)
		w.b.Int(packetClock, monotonic)
		w.b.Message(packetEvent, func() {
			w.b.Int(eventType, kind)
			w.b.Int(eventTrack, track)
			if r != nil {
				w.details(r)
			}
		})
	})
}

func (w *Writer) details(r *trace.Record) {
	w.b.String(eventName, safetext.Text(r.Type.Name))
	w.b.String(eventCategory, safetext.Text(r.Site))
	for i, field := range r.Type.Fields {
		w.annotate(field.Name, func() { w.value(field, r.Values[i]) })
	}
	if chain := r.Chain(); len(chain) > 0 {
		w.annotate("call chain", func() {
			for _, location := range chain {
				for _, line := range location.Lines {
					w.b.Message(annotationItems, func() { w.b.String(annotationText, safetext.Text(line.Function)) })
				}
			}
		})
	}
}

func (w *Writer) annotate(name string, value func()) {
	w.b.Message(eventAnnotation, func() {
		w.b.String(annotationName, name)
		value()
	})
}

func (w *Writer) value(field trace.Field, v trace.Value) {
	switch {
	case v.Instead != trace.Present:
		w.b.String(annotationText, v.Instead.String())
	case field.Holds == trace.Text:
		w.b.String(annotationText, safetext.Text(string(v.Data)))
	case field.Holds == trace.Pointer:
		w.b.Int(annotationPointer, int64(v.Word))
	case field.Holds == trace.Boolean:
		w.b.Int(annotationBool, int64(v.Word))
	default:
		w.b.Int(annotationInt, int64(v.Word))
	}
}

// Flush writes all that was added.
func (w *Writer) Flush() error { return w.out.Flush() }
