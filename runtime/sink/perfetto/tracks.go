package perfetto

import (
	"cmp"
	"slices"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

const (
	// maxTracks limits how many tracks the writer remembers having described. Describing one again
	// does no harm.
	maxTracks = 1 << 16
	// maxIntervals limits how many of its slices a row remembers.
	maxIntervals = 256
)

// tracks are the tracks that have been described.
type tracks struct {
	// threads has the tracks of threads and of processes, by their uuids, which follow from their ids.
	threads map[int64]*track
	named   map[namedTrack]*track
	// lastUUID is the last one given to any other row.
	lastUUID int64
}

type namedTrack struct {
	parent int64
	name   string
}

func newTracks() tracks {
	return tracks{threads: map[int64]*track{}, named: map[namedTrack]*track{}, lastUUID: 1 << 62}
}

// A track is a trace.Track. Perfetto ends whichever slice began last, so slices that overlap
// without nesting would swap their ends. The track has as many rows as it takes to keep those apart.
type track struct {
	name string
	// parent is the uuid under which further rows go, or 0.
	parent int64
	rows   []row
}

// A row is what Perfetto calls a track.
type row struct {
	uuid int64
	// outermost has the latest slices that no other encloses, in order.
	outermost []interval
	// forgottenUntil is the end of the last slice that outermost no longer has.
	forgottenUntil int64
}

type interval struct{ start, end int64 }

// threadTrack describes a thread's track if it is new or its name has changed. A process gets the
// name of its main thread. Until that thread is seen, it has the name of the first one that was.
func (w *Writer) threadTrack(t *trace.Thread) *track {
	known, process := w.tracks.threads, int64(t.PID+1)<<32
	uuid := process | int64(uint32(t.TID+1))
	found := known[uuid]
	if found != nil && (found.name == t.Comm || t.Comm == "") {
		return found
	}
	if len(known) >= maxTracks {
		clear(known)
	}
	if known[process] == nil || t.TID == t.PID {
		known[process] = &track{}
		w.describe(process, func() {
			w.b.Message(trackProcess, func() {
				w.b.Int(processPID, int64(t.PID))
				w.b.String(processName, safetext.Text(t.Comm))
			})
		})
	}
	w.describe(uuid, func() {
		w.b.Message(trackThread, func() {
			w.b.Int(threadPID, int64(t.PID))
			w.b.Int(threadTID, int64(t.TID))
			w.b.String(threadName, safetext.Text(t.Comm))
		})
	})
	found = cmp.Or(found, &track{parent: uuid, rows: []row{{uuid: uuid}}})
	found.name, known[uuid] = t.Comm, found
	return found
}

func (w *Writer) track(on trace.Track) *track {
	key := namedTrack{name: on.Name}
	if on.Thread != nil {
		thread := w.threadTrack(on.Thread)
		if on.Name == "" {
			return thread
		}
		key.parent = thread.parent
	}
	found := w.tracks.named[key]
	if found == nil {
		if len(w.tracks.named) >= maxTracks {
			clear(w.tracks.named)
		}
		found = &track{name: on.Name, parent: key.parent}
		w.tracks.named[key] = found
		w.addRow(found)
	}
	return found
}

func (w *Writer) addRow(t *track) {
	w.tracks.lastUUID++
	t.rows = append(t.rows, row{uuid: w.tracks.lastUUID})
	w.describe(w.tracks.lastUUID, func() {
		w.b.String(trackName, safetext.Text(t.name))
		if t.parent != 0 {
			w.b.Int(trackParent, t.parent)
		}
	})
}

func (w *Writer) describe(uuid int64, fill func()) {
	w.packet(func() {
		w.b.Message(packetTrack, func() {
			w.b.Int(trackUUID, uuid)
			fill()
		})
	})
}

// rowFor returns the uuid of the track's first row in which a slice fits.
func (w *Writer) rowFor(t *track, slice interval) int64 {
	for i := 0; ; i++ {
		if i == len(t.rows) {
			w.addRow(t)
		}
		// A slice may reach back further than the row remembers. On most tracks all slices nest, and it is
		// taken to enclose what is forgotten. A track that has needed a second row is not trusted to.
		if r := &t.rows[i]; (len(t.rows) == 1 || slice.start >= r.forgottenUntil) && r.add(slice) {
			return r.uuid
		}
	}
}

// add adds a slice if each of the row's slices either lies within it or has ended before it.
func (r *row) add(slice interval) bool {
	before := len(r.outermost)
	if before > 0 && r.outermost[before-1].end > slice.end {
		return false
	}
	for before > 0 && r.outermost[before-1].start > slice.start {
		before--
	}
	if before > 0 && r.outermost[before-1].end > slice.start {
		return false
	}
	if r.outermost = r.outermost[:before]; before == maxIntervals {
		r.forgottenUntil = r.outermost[maxIntervals/2-1].end
		r.outermost = slices.Delete(r.outermost, 0, maxIntervals/2)
	}
	r.outermost = append(r.outermost, slice)
	return true
}
