package perfdata

import (
	"golang.org/x/sys/unix"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// A section is a part of the file.
type section struct{ offset, size uint64 }

func (b *buffer) section(s section) {
	b.u64(s.offset)
	b.u64(s.size)
}

func fileHeader(attrs, data section, features uint64) (b buffer) {
	b.bytes(fileMagic)
	b.u64(fileHeaderSize)
	b.u64(attrSize + sectionSize)
	b.section(attrs)
	b.section(data)
	b.section(section{})
	b.u64(features)
	b.zeros(fileHeaderSize - len(b))
	return b
}

// An attr holds the fields of a perf_event_attr that this package uses.
type attr struct {
	kind, config, period, sampleType, readFormat, bits uint64
	// These are only read.
	branchType, userRegisters uint64
}

func attrOf(t *trace.Type, id int) attr {
	a := attr{
		kind: unix.PERF_TYPE_TRACEPOINT, config: uint64(id), period: 1,
		sampleType: unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME |
			unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_PERIOD | unix.PERF_SAMPLE_RAW,
		bits: unix.PerfBitSampleIDAll | unix.PerfBitMmap | unix.PerfBitComm | unix.PerfBitUseClockID,
	}
	if t.Timer && len(t.Fields) == 0 {
		a.kind, a.config = unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK
	}
	if t.HasStack {
		a.sampleType |= unix.PERF_SAMPLE_CALLCHAIN
	}
	return a
}

func (b *buffer) attr(a attr) {
	start := len(*b)
	b.u32(int(a.kind))
	b.u32(attrSize)
	for _, word := range [...]uint64{a.config, a.period, a.sampleType, a.readFormat, a.bits} {
		b.u64(word)
	}
	b.zeros(start + attrSize - 4 - len(*b))
	b.u32(unix.CLOCK_MONOTONIC)
}

// trailer appends the sections that follow the data, and returns the file header that points to
// them.
func (w *Writer) trailer() (header buffer) {
	if len(w.types) == 0 { // perf refuses a file with no events
		w.types = []*trace.Type{{Name: "nothing"}}
	}
	b, run := &w.b, w.run
	features := []struct {
		bit   int
		write func()
	}{
		{featureTracing, w.tracingData},
		{featureBuildIDs, w.buildIDs},
		{featureHost, func() { b.text(safetext.Line(run.Host)) }},
		{featureRelease, func() { b.text(safetext.Line(run.Release)) }},
		{featureMachine, func() { b.text(safetext.Line(run.Machine)) }},
		{featureCPUs, func() { b.u32(run.CPUs); b.u32(run.CPUs) }},
		{featureCommand, w.command},
		{featureEvents, w.eventNames},
		{featureClock, w.clock},
	}
	measure := func(write func()) section {
		start := len(*b)
		write()
		return section{uint64(w.written) + uint64(start), uint64(len(*b) - start)}
	}
	var index buffer
	var bits uint64
	b.zeros(len(features) * sectionSize)
	for _, feature := range features {
		index.section(measure(feature.write))
		bits |= 1 << feature.bit
	}
	copy(*b, index)
	b.align(0)

	ids := make([]section, len(w.types))
	for i := range ids {
		ids[i] = measure(func() { b.u64(uint64(i + 1)) })
	}
	attrs := measure(func() {
		for i, t := range w.types {
			b.attr(attrOf(t, i+1))
			b.section(ids[i])
		}
	})
	return fileHeader(attrs, section{fileHeaderSize, uint64(w.written) - fileHeaderSize}, bits)
}

func (w *Writer) command() {
	w.b.u32(len(w.run.Command))
	for _, word := range w.run.Command {
		w.b.text(safetext.Line(word))
	}
}

func (w *Writer) clock() {
	const version = 1
	w.b.u32(version)
	w.b.u32(unix.CLOCK_MONOTONIC)
	w.b.u64(uint64(w.run.WallStart))
	w.b.u64(uint64(w.run.Start))
}

func (w *Writer) eventNames() {
	w.b.u32(len(w.types))
	w.b.u32(attrSize)
	for i, t := range w.types {
		name := safetext.Line(t.Name)
		if t.Kind == trace.Event {
			name = tracepointGroup + ":" + name
		}
		w.b.attr(attrOf(t, i+1))
		w.b.u32(1)
		w.b.text(name)
		w.b.u64(uint64(i + 1))
	}
}

func (w *Writer) buildIDs() {
	for _, m := range w.files {
		if len(m.BuildID) > 0 {
			w.b.record(0, modeOf(m.Kernel)|miscBuildIDSize, func() {
				w.b.u32(everyProcess)
				w.b.u32(w.b.buildID(m.BuildID))
				w.b.cString(pathOf(m))
			})
		}
	}
}

const (
	tracingMagic = "\x17\x08\x44tracing"
	// pageFormat describes the pages of ftrace's own buffer, which perf parses and never uses.
	pageFormat = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n" +
		"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n" +
		"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
)

func (w *Writer) tracingData() {
	const littleEndian, longSize, pageSize = 0, 8, 4096
	b := &w.b
	file := func(text string) {
		b.u64(uint64(len(text)))
		b.bytes(text)
	}
	b.cString(tracingMagic + "0.6")
	*b = append(*b, littleEndian, longSize)
	b.u32(pageSize)
	b.cString("header_page")
	file(pageFormat)
	b.cString("header_event")
	file("")
	b.u32(0) // ftrace's own events
	b.u32(1) // groups
	b.cString(tracepointGroup)
	b.u32(len(w.types))
	for i, t := range w.types {
		file(formatOf(t, i+1))
	}
	b.u32(0) // kallsyms
	b.u32(0) // printk formats
	file("") // command names
}
