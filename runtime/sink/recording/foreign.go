package recording

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/trace"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// Local is what this machine knows of code, for naming the frames in a file from perf record.
// Its Machine must name the frames of its Space.
type Local struct {
	Machine
	Space *addrspace.Space
}

// foreign is the Machine and the decoder for a file that perf record wrote.
type foreign struct {
	Local
	warn    func(string)
	schemas map[*perfdata.Event]*perfEvent
	codes   map[[2]string]object.Code // by path and build id
	kernel  *trace.Mapping            // as recorded
	// If the recorded kernel is the one that is running, shift is what KASLR has moved it by since.
	shift      uint64
	sameKernel bool
	words      []byte
}

// A perfEvent is one of perf's events, presented as if a call of sample() had taken it.
type perfEvent struct {
	*event.Schema
	site *target.Site
	args []argument
}

func newForeign(local Local, warn func(string)) *foreign {
	return &foreign{Local: local, warn: warn, schemas: map[*perfdata.Event]*perfEvent{}, codes: map[[2]string]object.Code{}}
}

// maxFrames is well above the 127 that perf record takes unless a sysctl has been raised.
const maxFrames = 512

func (f *foreign) describe(e *perfdata.Event) (*event.Schema, error) {
	if a := f.schemas[e]; a != nil {
		return a.Schema, nil
	}
	a := &perfEvent{site: &target.Site{Name: siteOf(e)}}
	t := types.Type{Kind: types.Record}
	add := func(name string, fieldType types.Type) {
		t.Fields = append(t.Fields, types.Field{Key: types.Key{Name: name}, Type: fieldType})
	}
	add(object.SampleComm, types.Text(object.CommSize))
	add(object.SampleIP, types.Integer())
	add(object.SampleSymbol, types.Type{Kind: types.Symbol})
	add(object.SampleAddr, types.Integer())
	add(object.SamplePeriod, types.Integer())
	add(object.SampleRaw, types.Text(types.MaxString))
	if e.Format != "" {
		var args types.Type
		var err error
		if args, a.args, err = argumentsOf(e.Format); err != nil {
			return nil, fmt.Errorf("it is damaged: the format of %s: %w", a.site.Name, err)
		}
		add(object.SampleArgs, args)
	}
	if e.HasStack() {
		add(object.SampleKernelStack, types.Type{Kind: types.Stack, Cap: maxFrames * types.WordSize})
		add(object.SampleUserStack, types.Type{Kind: types.Stack, Cap: maxFrames * types.WordSize})
	}
	if e.CopiesStack() {
		f.warn(a.site.Name + " was recorded with --call-graph dwarf, whose user stacks gtr does not unwind; record with -g")
	}
	a.Schema = event.NewSchema(object.Record{Kind: object.SampleRecord, Type: t, Sample: &capture.Sample{Number: -1, Stacks: e.HasStack()}})
	for i := range a.args {
		a.args[i].plan = &a.SampleFields.Args.Fields[i]
	}
	f.schemas[e] = a
	return a.Schema, nil
}

// siteOf names an event as a script would.
func siteOf(e *perfdata.Event) string {
	kind, config := e.Attributes()
	name := safetext.Line(e.Name)
	switch {
	case name == "" && kind == unix.PERF_TYPE_SOFTWARE && config == unix.PERF_COUNT_SW_CPU_CLOCK:
		return "software:cpu-clock"
	case name == "": // The names are at the file's end, which may be missing.
		return fmt.Sprintf("pmu:%d/config=%#x/", kind, config)
	case kind == unix.PERF_TYPE_TRACEPOINT:
		name, _, _ = strings.Cut(name, "/")
		return "tracepoint:" + name
	case kind >= unix.PERF_TYPE_MAX:
		return "pmu:" + name
	}
	if end := strings.IndexAny(name, ":/"); end > 0 { // Modifiers and terms follow.
		name = name[:end]
	}
	if kind == unix.PERF_TYPE_SOFTWARE {
		return "software:" + name
	}
	return "hardware:" + name
}

func (f *foreign) decode(dst []byte, s *perfdata.Sample) ([]byte, *target.Site, error) {
	a := f.schemas[s.Event]
	dst = append(dst, make([]byte, a.SavedSize())...)
	body, fields := dst[len(dst)-a.SavedSize():], &a.SampleFields
	setBytes(fields.Comm.In(body), []byte(s.Comm))
	fields.IP.In(body).SetWord(int64(s.IP.Address))
	fields.Symbol.In(body).SetWord(int64(f.word(s.IP)))
	fields.Addr.In(body).SetWord(int64(s.Addr))
	fields.Period.In(body).SetWord(int64(s.Period))
	setBytes(fields.Raw.In(body), s.Raw)
	for _, arg := range a.args {
		arg.copy(body, s.Raw)
	}
	if s.Event.HasStack() {
		user := slices.IndexFunc(s.Stack, func(frame perfdata.Frame) bool { return !object.Frame(frame.Address).InKernel() })
		if user < 0 {
			user = len(s.Stack)
		}
		setBytes(fields.KernelStack.In(body), f.stack(s.Stack[:user]))
		setBytes(fields.UserStack.In(body), f.stack(s.Stack[user:]))
	}
	return dst, a.site, nil
}

func setBytes(d types.Datum, data []byte) {
	d.SetBuffer(string(data[:min(len(data), d.Type.Cap)]), len(data) > d.Type.Cap)
}

func (f *foreign) stack(frames []perfdata.Frame) []byte {
	f.words = f.words[:0]
	for i, frame := range frames {
		word := f.word(frame)
		if i > 0 && !word.InKernel() {
			word |= object.FrameReturns
		}
		f.words = binary.LittleEndian.AppendUint64(f.words, uint64(word))
	}
	return f.words
}

func (f *foreign) word(frame perfdata.Frame) object.Frame {
	m, word := frame.Mapping, object.Frame(frame.Address)
	switch {
	case word.InKernel():
		if f.kernel == nil && m != nil && m.Path == trace.KernelPath {
			f.compareKernel(m)
		}
		return word
	case m == nil || m.Path == "//anon" || !path.IsAbs(m.Path) && m.Path != "[vdso]":
		return word % object.CodeVDSO.Frame(0)
	}
	file := [2]string{m.Path, string(m.BuildID)}
	if _, known := f.codes[file]; !known {
		f.codes[file] = f.Space.Adopt(m.Path, hex.EncodeToString(m.BuildID))
	}
	return f.codes[file].Frame(object.Frame(frame.Address - m.Start + m.Offset).Offset())
}

// compareKernel allows for a kernel that has been booted again at another address.
func (f *foreign) compareKernel(recorded *trace.Mapping) {
	f.kernel = recorded
	switch running := f.Local.KernelMapping(""); {
	case running == nil:
		f.warn("the kernel's frames have no names, since it hides its addresses from this user")
	case !bytes.Equal(running.BuildID, recorded.BuildID) && (recorded.BuildID != nil || running.Start != recorded.Start):
		f.warn("the kernel's frames have no names, since the recording is from another kernel")
	default:
		f.sameKernel, f.shift = true, running.Start-recorded.Start
	}
}

func (f *foreign) Kernel(address uint64) value.Frame {
	// Modules have no fixed distance to the kernel.
	if frame := f.Local.Kernel(address + f.shift); f.sameKernel && (frame.Module == "" || f.shift == 0) {
		return frame
	}
	return value.Frame{}
}

func (f *foreign) KernelMapping(module string) *trace.Mapping {
	if module == "" {
		return f.kernel
	}
	return f.Local.KernelMapping(module)
}
