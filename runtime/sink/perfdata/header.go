package perfdata

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/internal/scan"
	"gtr/runtime/sink/trace"
)

// An Event is a source of samples.
type Event struct {
	// Type is set for an event that gtr recorded. Name and Format are set for one that perf
	// recorded.
	Type *trace.Type
	// Name is as perf shows it, such as "cpu-clock:u" or "sched:sched_switch".
	Name   string
	Format string // a tracepoint's format file

	attr
}

// Attributes returns the event's type and config, as perf_event_open takes them.
func (e *Event) Attributes() (kind, config uint64) { return e.kind, e.config }

// HasStack reports whether samples have a call chain.
func (e *Event) HasStack() bool {
	return e.records(unix.PERF_SAMPLE_CALLCHAIN) || e.isOffCPU()
}

// HasRaw reports whether samples have raw data. A member of a group that only its leader samples
// has none.
func (e *Event) HasRaw() bool {
	return e.records(unix.PERF_SAMPLE_RAW) && (e.period != 0 || !e.records(unix.PERF_SAMPLE_READ))
}

// HasWholeStack reports whether the record of a sample holds all its frames, so that they take no
// more room than it does.
func (e *Event) HasWholeStack() bool { return !e.copiesStack() && e.bits&bitDefers == 0 }

func (e *Event) copiesStack() bool {
	return e.wordsOf(unix.PERF_SAMPLE_STACK_USER|unix.PERF_SAMPLE_REGS_USER) == 2
}

// isOffCPU reports whether this is the event that --off-cpu adds. perf too knows it by its name.
func (e *Event) isOffCPU() bool { return e.kind == unix.PERF_TYPE_SOFTWARE && e.Name == "offcpu-time" }

var errNoRecord = errors.New("it was cut before its first record")

func tooShort(rec record) error { return damaged("the record at byte %d is too short", rec.offset) }

func damaged(format string, args ...any) error {
	return fmt.Errorf("it is damaged: "+format, args...)
}

func (c *cursor) section() section { return section{c.u64(), c.u64()} }

// maxSection limits the memory that a damaged file can make the reader allocate. Real sections are
// far smaller.
const maxSection = 256 << 20

// load reads a section. If any of it is missing from the file, the cursor is empty and has Overrun
// set.
func (r *Reader) load(s section) *cursor {
	if s.offset > r.size || s.size > min(r.size-s.offset, maxSection) {
		return &cursor{scan.Cursor{Overrun: true}}
	}
	data := make([]byte, s.size)
	if _, err := io.ReadFull(io.NewSectionReader(r.input.Main, int64(s.offset), int64(s.size)), data); err != nil {
		return &cursor{scan.Cursor{Overrun: true}}
	}
	return newCursor(data)
}

func (r *Reader) readHeader() error {
	c := r.load(section{0, min(r.size, fileHeaderSize)})
	switch magic := string(c.Take(8)); {
	case r.size == 0:
		return errors.New("it is empty")
	case magic == swappedMagic:
		return errors.New("it was recorded on a big-endian machine")
	case magic == oldMagic:
		return errors.New("it is in version 1 of perf's format, from before Linux 3.4")
	case magic != fileMagic:
		return errors.New("it is not a perf.data file")
	}
	if c.u64() == pipeHeaderSize {
		r.piped, r.data = true, section{pipeHeaderSize, r.size - pipeHeaderSize}
		return nil
	}
	entrySize, attrs, data, _, features := c.u64(), c.section(), c.section(), c.section(), c.u64()
	switch {
	case r.size < fileHeaderSize:
		return errors.New("it was cut within its header")
	case features&(1<<featureFolder) != 0 && len(r.input.Parts) == 0:
		return errors.New("it is only the header of a recording by perf record --threads; give the folder, with the files data.0, data.1 and so on")
	case data.offset < fileHeaderSize:
		return damaged("its data would start within its header")
	}
	// The size is 0 until the writer closes the file.
	r.data.offset = min(data.offset, r.size)
	if r.data.size = r.size - r.data.offset; data.size == 0 || data.size > r.data.size {
		r.Cut, features = true, 0
	} else {
		r.data.size = data.size
	}
	first := r.load(section{r.data.offset, minNoteSize})
	if first.Overrun && r.Cut {
		return errNoRecord
	}
	if r.Own = attrs.size == 0 || first.u32() == recordNote && strings.HasPrefix(string(first.Rest[4:]), noteMagic); r.Own {
		return nil
	}
	if err := r.readAttrs(r.load(attrs), entrySize); err != nil {
		return err
	}
	r.readFeatures(features)
	return nil
}

func (r *Reader) readAttrs(c *cursor, entrySize uint64) error {
	if c.Overrun || entrySize < unix.PERF_ATTR_SIZE_VER0+sectionSize || uint64(len(c.Rest))%entrySize != 0 {
		return damaged("its list of events is cut or malformed")
	}
	var idBytes uint64
	for len(c.Rest) > 0 {
		a, ids := c.Take(entrySize-sectionSize), r.load(c.section())
		if idBytes += uint64(len(ids.Rest)); ids.Overrun || idBytes > r.size {
			return damaged("the ids of its events lie outside it")
		}
		r.addEvent(a, ids)
	}
	return nil
}

func (r *Reader) addEvent(attributes []byte, ids *cursor) {
	a := newCursor(attributes)
	kind, _ := a.u32(), a.u32()
	e := &Event{attr: attr{kind: kind, config: a.u64(), period: a.u64(), sampleType: a.u64(), readFormat: a.u64(), bits: a.u64()}}
	a.words(3) // the wakeup, and a breakpoint's fields
	e.branchType, e.userRegisters = a.u64(), a.u64()
	for r.events = append(r.events, e); len(ids.Rest) > 0; {
		r.byID[ids.u64()] = e
	}
}

// readPiped handles a record that carries a part of the header. perf writes these when its output
// is a pipe, in which it cannot seek back to the header.
func (r *Reader) readPiped(rec record) {
	c := newCursor(rec.body())
	switch rec.kind() {
	case recordAttr:
		size := newCursor(rec.body()).u64() >> 32
		r.addEvent(c.Take(size), c)
	case recordTracing:
		r.readFormats(r.load(section{rec.offset + uint64(len(rec.data)), c.u32()}))
	case recordBuildID:
		r.addBuildID(rec.misc(), c)
	case recordFeature:
		if read := r.featureReader(int(c.u64())); read != nil {
			read(c)
		}
	}
}

// readFeatures reads the feature sections that are intact. The samples can be read without them,
// so a missing one only marks the file as cut.
func (r *Reader) readFeatures(features uint64) {
	index := r.load(section{r.data.offset + r.data.size, uint64(bits.OnesCount64(features)) * sectionSize})
	for ; features != 0; features &= features - 1 {
		place := index.section()
		if read := r.featureReader(bits.TrailingZeros64(features)); read != nil {
			c := r.load(place)
			read(c)
			r.Cut = r.Cut || c.Overrun || index.Overrun
		}
	}
}

func (r *Reader) featureReader(feature int) func(*cursor) {
	return map[int]func(*cursor){
		featureTracing:  r.readFormats,
		featureBuildIDs: r.readBuildIDs,
		featureHost:     func(c *cursor) { r.Run.Host = c.text() },
		featureRelease:  func(c *cursor) { r.Run.Release = c.text() },
		featureMachine:  func(c *cursor) { r.Run.Machine = c.text() },
		featureCPUs:     func(c *cursor) { r.Run.CPUs = c.s32() },
		featureEvents:   r.readEventNames,
		featureCommand: func(c *cursor) {
			for n := c.u32(); n > 0 && !c.Overrun; n-- {
				r.Run.Command = append(r.Run.Command, c.text())
			}
		},
		featureClock: func(c *cursor) {
			c.u64()
			r.Run.WallStart, r.Run.Start = int64(c.u64()), int64(c.u64())
		},
	}[feature]
}

func (r *Reader) readEventNames(c *cursor) {
	count, size := c.u32(), c.u32()
	for _, e := range r.events[:min(count, uint64(len(r.events)))] {
		c.Take(size)
		ids := c.u32()
		e.Name = c.text()
		c.words(ids)
	}
}

func (r *Reader) readBuildIDs(c *cursor) {
	for len(c.Rest) > 0 {
		_, misc, size := c.u32(), c.Fixed(2), c.Fixed(2)
		r.addBuildID(misc, newCursor(c.Take(size-recordHeaderSize)))
	}
}

func (r *Reader) addBuildID(misc uint64, entry *cursor) {
	_, id, length := entry.u32(), entry.Take(buildIDSize), entry.u32()&0xff
	if misc&miscBuildIDSize != 0 {
		id = id[:min(length, uint64(len(id)))]
	}
	r.buildIDs[untilZero(entry.Rest)] = slices.Clone(id)
}

func (r *Reader) readFormats(c *cursor) {
	c.cString()
	c.Take(6) // the byte order, and the sizes of a long and a page
	files := func(count uint64) (texts []string) {
		for ; count > 0 && !c.Overrun; count-- {
			texts = append(texts, string(c.Take(c.u64())))
		}
		return texts
	}
	for range 2 { // header_page and header_event
		c.cString()
		files(1)
	}
	formats := files(c.u32())
	for groups := c.u32(); groups > 0 && !c.Overrun; groups-- {
		c.cString()
		formats = append(formats, files(c.u32())...)
	}
	byID := map[string]string{}
	for _, format := range formats {
		_, rest, _ := strings.Cut(format, "\nID: ")
		id, _, _ := strings.Cut(rest, "\n")
		byID[id] = format
	}
	for _, e := range r.events {
		if e.kind == unix.PERF_TYPE_TRACEPOINT {
			e.Format = byID[strconv.FormatUint(e.config, 10)]
		}
	}
}
