// Package perfetto writes a timeline in Perfetto's trace format. A span becomes a slice on its
// thread's track, and an event or a sample becomes an instant. Context switches and wake-ups are
// written as Perfetto's own recorder writes them. The package needs only a few fields of
// Perfetto's very large schema, so it encodes them with protowire instead of generated code.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package perfetto

import (
	"bufio"
	"io"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// The field numbers from perfetto_trace.proto. Each name starts with that of its message.
const (
	tracePacket                                                      = 1
	packetClocks, packetTime, packetSequence, packetEvent            = 6, 8, 10, 11
	packetFlags, packetClock, packetTrack                            = 13, 58, 60
	clocksClock, clocksPrimary, clockID, clockTime                   = 1, 2, 1, 2
	trackUUID, trackName, trackProcess, trackThread, trackParent     = 1, 2, 3, 4, 5
	processPID, processName                                          = 1, 6
	threadPID, threadTID, threadName                                 = 1, 2, 5
	eventAnnotation, eventType, eventTrack, eventCategory, eventName = 4, 9, 11, 22, 23
	eventFlow                                                        = 47

	annotationBool, annotationInt, annotationText      = 2, 4, 6
	annotationPointer, annotationName, annotationItems = 7, 10, 12
)

// The values of its enums.
const (
	sliceBegin, sliceEnd, instant = 1, 2, 3
	realtime, monotonic, boottime = 1, 3, 6
	stateCleared                  = 1
)

// A Writer streams a trace. After each Flush, the file holds a valid trace.
type Writer struct {
	out    *bufio.Writer
	b      message
	tracks tracks
	cpus   []*cpuBundle // by number; nil for a CPU that has had no event
	// latest is the time of the scheduler's last event.
	latest int64
}

// NewWriter begins a trace.
func NewWriter(to io.Writer, run trace.Run) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 256<<10), tracks: newTracks()}
	w.packet(func() {
		w.b.Int(packetFlags, stateCleared)
		w.b.Message(packetClocks, func() {
			// Perfetto takes the scheduler's events to be on the boot clock, and offers no way to name the
			// monotonic one. Declaring the two equal leaves their times as they are.
			for _, clock := range [][2]int64{{realtime, run.WallStart}, {monotonic, run.Start}, {boottime, run.Start}} {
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
	track, details := w.threadTrack(&trace.Thread{PID: r.PID, TID: r.TID, Comm: r.Comm}), func() { w.details(r) }
	if r.Type.Kind != trace.Span {
		w.event(track.rows[0].uuid, instant, r.Time, details)
	} else {
		row := w.rowFor(track, interval{r.Time - r.Duration, r.Time})
		w.event(row, sliceBegin, r.Time-r.Duration, details)
		w.event(row, sliceEnd, r.Time, func() {})
	}
	return w.send()
}

// WriteSlice adds a slice with all that is nested in it.
func (w *Writer) WriteSlice(on trace.Track, s *trace.Slice) error {
	track := w.track(on)
	row := track.rows[0].uuid
	if !s.Instant {
		row = w.rowFor(track, interval{s.Start, s.End})
	}
	w.slice(row, s)
	return w.send()
}

// slice relies on Perfetto's keeping events of equal times in the order of the file.
func (w *Writer) slice(row int64, s *trace.Slice) {
	details := func() {
		w.b.String(eventName, safetext.Text(s.Name))
		w.arguments(s.Args, s.Values)
		for _, flow := range s.Flows {
			w.b.Fixed(eventFlow, flow)
		}
	}
	if s.Instant {
		w.event(row, instant, s.Start, details)
		return
	}
	w.event(row, sliceBegin, s.Start, details)
	for i := range s.Children {
		w.slice(row, &s.Children[i])
	}
	w.event(row, sliceEnd, s.End, func() {})
}

func (w *Writer) event(row, kind, time int64, details func()) {
	w.packet(func() {
		w.b.Int(packetTime, time)
		w.b.Int(packetClock, monotonic)
		w.b.Message(packetEvent, func() {
			w.b.Int(eventType, kind)
			w.b.Int(eventTrack, row)
			details()
		})
	})
}

func (w *Writer) details(r *trace.Record) {
	w.b.String(eventName, safetext.Text(r.Type.Name))
	w.b.String(eventCategory, safetext.Text(r.Site))
	w.arguments(r.Type.Fields, r.Values)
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

func (w *Writer) arguments(fields []trace.Field, values []trace.Value) {
	for i, field := range fields {
		w.annotate(field.Name, func() { w.value(field, values[i]) })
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
func (w *Writer) Flush() error {
	for _, cpu := range w.cpus {
		if cpu != nil {
			w.bundle(cpu)
		}
	}
	_ = w.send() // Flush returns the same error
	return w.out.Flush()
}

// Close ends the trace.
func (w *Writer) Close() error {
	w.endSchedule()
	return w.Flush()
}
