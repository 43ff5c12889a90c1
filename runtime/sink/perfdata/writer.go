package perfdata

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"gtr/runtime/internal/memo"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// A File is where a Writer writes. It is written in order, except that Close rewrites the header.
type File interface {
	io.Writer
	io.WriterAt
}

const (
	flushSize = 256 << 10
	// maxRemembered limits how many command names and mappings the writer remembers having
	// written. Writing one again does no harm.
	maxRemembered = 1 << 16
	// maxTypes is the most record types, since a tracepoint's id has 16 bits.
	maxTypes = 1<<16 - 1
	// maxFrames leaves most of a record for its fields.
	maxFrames = 1024
)

// A Writer streams a recording.
type Writer struct {
	file    File
	run     trace.Run
	b       buffer
	written int64
	err     error

	types   []*trace.Type
	ids     memo.Map[*trace.Type, int]
	comms   memo.Map[int, string] // by tid
	mapped  memo.Map[processMapping, bool]
	files   []*trace.Mapping
	hasFile map[*trace.Mapping]bool
	// latest identifies the most recent sample. The records that are not samples are given the
	// same event, task, CPU and time.
	latest origin
}

type processMapping struct {
	pid     int
	mapping *trace.Mapping
}

type origin struct {
	id, pid, tid, cpu int
	time              int64
}

// NewWriter begins a recording.
func NewWriter(file File, run trace.Run) *Writer {
	w := &Writer{file: file, run: run, hasFile: map[*trace.Mapping]bool{}}
	w.b = fileHeader(section{}, section{offset: fileHeaderSize}, 0)
	text, _ := json.Marshal(run) // it is plain data
	w.note(noteRun, text)
	return w
}

// Note adds data that perf skips. Reader.Next returns it at the same position among the samples.
func (w *Writer) Note(data []byte) { w.note(notePrivate, data) }

func (w *Writer) note(kind int, data []byte) {
	const most = maxRecordSize - minNoteSize
	for ; len(data) > most; data = data[most:] {
		w.note(notePart, data[:most])
	}
	start := len(w.b)
	w.b.record(recordNote, 0, func() {
		w.b.bytes(noteMagic)
		w.b.u32(Version)
		w.b.u32(kind)
		w.b.u32(len(data))
		w.b = append(w.b, data...)
		w.b.zeros(max(start+minNoteSize-len(w.b), 0))
	})
}

// Write adds an event or a sample. Records should come in the order of their times: perf warns of
// one that is late by more than a round.
func (w *Writer) Write(r *trace.Record) error {
	id := w.ids.Get(r.Type)
	if id == 0 {
		if len(w.types) == maxTypes {
			return fmt.Errorf("a perf.data file holds at most %d kinds of event", maxTypes)
		}
		w.types = append(w.types, r.Type)
		id = len(w.types)
		w.ids.Set(r.Type, id)
		text, _ := json.Marshal(r.Type) // it is plain data
		w.note(noteType, text)
	}
	w.latest.id, w.latest.pid, w.latest.tid, w.latest.cpu, w.latest.time = id, r.PID, r.TID, r.CPU, r.Time
	w.announceComm(r.Comm)
	chain := r.Chain()
	chain = chain[:min(len(chain), maxFrames)]
	var previous *trace.Mapping
	for _, location := range chain {
		if location.Mapping != previous {
			previous = location.Mapping
			w.announceMapping(previous)
		}
	}
	if err := w.sample(r, chain); err != nil {
		return err
	}
	if len(w.b) >= flushSize {
		return w.Flush()
	}
	return w.err
}

// sideRecord writes a record that is not a sample. Each of these ends with the sample_id fields.
func (w *Writer) sideRecord(kind, misc int, fill func()) {
	w.b.record(kind, misc, func() {
		start := len(w.b)
		fill()
		w.b.align(start)
		w.b.u64(pair(w.latest.pid, w.latest.tid))
		w.b.u64(uint64(w.latest.time))
		w.b.u64(uint64(w.latest.cpu))
		w.b.u64(uint64(w.latest.id))
	})
}

// announceComm writes a record for the latest thread's command name, unless that is unchanged.
func (w *Writer) announceComm(comm string) {
	if w.comms.Get(w.latest.tid) == comm {
		return
	}
	if w.comms.Len() >= maxRemembered {
		w.comms.Clear()
	}
	w.comms.Set(w.latest.tid, comm)
	w.sideRecord(unix.PERF_RECORD_COMM, 0, func() {
		w.b.u32(w.latest.pid)
		w.b.u32(w.latest.tid)
		w.b.cString(safetext.Line(comm))
	})
}

// announceMapping writes a record for a mapping in the latest process, unless it has done so
// before.
func (w *Writer) announceMapping(m *trace.Mapping) {
	if m == nil {
		return
	}
	at, tid := processMapping{w.latest.pid, m}, w.latest.tid
	if m.Kernel {
		at.pid, tid = everyProcess, 0
	}
	if w.mapped.Get(at) {
		return
	}
	if w.mapped.Len() >= maxRemembered {
		w.mapped.Clear()
	}
	if w.mapped.Set(at, true); !w.hasFile[m] {
		w.hasFile[m], w.files = true, append(w.files, m)
	}
	path, offset := pathOf(m), m.Offset
	if path == trace.KernelPath {
		path, offset = path+kernelReference, m.Start
	}
	w.sideRecord(unix.PERF_RECORD_MMAP, modeOf(m.Kernel), func() {
		w.b.u32(at.pid)
		w.b.u32(tid)
		w.b.u64(m.Start)
		w.b.u64(m.Limit - m.Start)
		w.b.u64(offset)
		w.b.cString(path)
	})
}

func pathOf(m *trace.Mapping) string {
	path := safetext.Line(m.Path)
	return path[:min(len(path), unix.PathMax-1)]
}

func modeOf(kernel bool) int {
	if kernel {
		return unix.PERF_RECORD_MISC_KERNEL
	}
	return unix.PERF_RECORD_MISC_USER
}

func (w *Writer) sample(r *trace.Record, chain []*trace.Location) error {
	ip, mode, start := uint64(0), modeOf(false), len(w.b)
	if len(chain) > 0 {
		ip, mode = chain[0].Address, modeOf(chain[0].InKernel())
	}
	w.b.record(unix.PERF_RECORD_SAMPLE, mode, func() {
		fixed, le := (*[7 * 8]byte)(w.b.extend(7*8)), binary.LittleEndian
		le.PutUint64(fixed[0:], uint64(w.latest.id))
		le.PutUint64(fixed[8:], ip)
		le.PutUint64(fixed[16:], pair(r.PID, r.TID))
		le.PutUint64(fixed[24:], uint64(r.Time))
		le.PutUint64(fixed[32:], r.Addr)
		le.PutUint64(fixed[40:], uint64(r.CPU))
		le.PutUint64(fixed[48:], max(r.Period, 1))
		if r.Type.HasStack {
			w.b.callChain(chain)
		}
		w.b.raw(r, w.latest.id, start+maxRecordSize)
	})
	if size := len(w.b) - start; size > maxRecordSize {
		w.b = w.b[:start]
		return fmt.Errorf("a record of '%s' takes %d bytes, and perf.data allows %d: emit less at once", r.Type.Name, size, maxRecordSize)
	}
	return nil
}

// Flush writes all that was added.
func (w *Writer) Flush() error {
	if len(w.b) > 0 {
		// perf buffers records in order to sort them. Ending a round lets it release those of the
		// round before.
		w.b.record(recordRoundEnd, 0, func() {})
		w.send()
	}
	return w.err
}

func (w *Writer) send() {
	if w.err == nil {
		_, w.err = w.file.Write(w.b)
	}
	w.written, w.b = w.written+int64(len(w.b)), w.b[:0]
}

// Close records how many records were lost, and writes the sections and header that perf needs.
func (w *Writer) Close(lost int64) error {
	if lost > 0 {
		w.sideRecord(unix.PERF_RECORD_LOST, 0, func() {
			w.b.u64(uint64(w.latest.id))
			w.b.u64(uint64(lost))
		})
	}
	w.note(noteEnd, nil)
	w.send()
	header := w.trailer()
	if w.send(); w.err == nil {
		_, w.err = w.file.WriteAt(header, 0)
	}
	return w.err
}
