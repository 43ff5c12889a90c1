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
)

// Here is what this machine knows of code. Its Machine names the Space's frames.
type Here struct {
	Machine
	Space *addrspace.Space
}

// foreign is the Machine and the decoder of what perf record wrote.
type foreign struct {
	Here
	doubt   func(string)
	schemas map[*perfdata.Event]*adopted
	codes   map[[2]string]object.Code // by path and build id
	kernel  *trace.Mapping            // as recorded
	// shift leads from the recorded kernel's addresses to this one's, if it is the same kernel.
	shift      uint64
	sameKernel bool
	words      []byte
}

// adopted is one of perf's events as a call of sample() would have it.
type adopted struct {
	object.Record
	site  *target.Site
	size  int
	parts map[string]Part
	args  []argument
}

func newForeign(here Here, doubt func(string)) *foreign {
	return &foreign{Here: here, doubt: doubt, schemas: map[*perfdata.Event]*adopted{}, codes: map[[2]string]object.Code{}}
}

// maxFrames is the most that perf record takes, unless a sysctl was raised, and then some.
const maxFrames = 512

func (f *foreign) describe(e *perfdata.Event) (*object.Record, error) {
	if a := f.schemas[e]; a != nil {
		return &a.Record, nil
	}
	a := &adopted{site: &target.Site{Name: siteOf(e)}, parts: map[string]Part{}}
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
		f.doubt(a.site.Name + " was recorded with --call-graph dwarf, whose user stacks gtr does not unwind; record with -g")
	}
	a.Record, a.size = object.Record{Kind: object.SampleRecord, Type: t, Sample: &capture.Sample{Number: -1, Stacks: e.HasStack()}}, t.Size()
	for i, field := range t.Fields {
		a.parts[field.Key.Name] = Part{Type: &a.Type}.Field(i)
	}
	for i := range a.args {
		a.args[i].part = a.parts[object.SampleArgs].Field(i)
	}
	f.schemas[e] = a
	return &a.Record, nil
}

// siteOf names an event as a script would.
func siteOf(e *perfdata.Event) string {
	kind, config := e.Attributes()
	name := safetext.Line(e.Name)
	switch {
	case name == "" && kind == unix.PERF_TYPE_SOFTWARE && config == unix.PERF_COUNT_SW_CPU_CLOCK:
		return "software:cpu-clock"
	case name == "": // the names are at the file's end
		return fmt.Sprintf("pmu:%d/config=%#x/", kind, config)
	case kind == unix.PERF_TYPE_TRACEPOINT:
		name, _, _ = strings.Cut(name, "/")
		return "tracepoint:" + name
	case kind >= unix.PERF_TYPE_MAX:
		return "pmu:" + name
	}
	if end := strings.IndexAny(name, ":/"); end > 0 { // modifiers and terms
		name = name[:end]
	}
	if kind == unix.PERF_TYPE_SOFTWARE {
		return "software:" + name
	}
	return "hardware:" + name
}

func (f *foreign) decode(dst []byte, s *perfdata.Sample) ([]byte, *target.Site, error) {
	a := f.schemas[s.Event]
	dst = append(dst, make([]byte, a.size)...)
	body := dst[len(dst)-a.size:]
	setBytes(a.parts[object.SampleComm].In(body), []byte(s.Comm))
	a.parts[object.SampleIP].In(body).SetWord(int64(s.IP.Address))
	a.parts[object.SampleSymbol].In(body).SetWord(int64(f.word(s.IP)))
	a.parts[object.SampleAddr].In(body).SetWord(int64(s.Addr))
	a.parts[object.SamplePeriod].In(body).SetWord(int64(s.Period))
	setBytes(a.parts[object.SampleRaw].In(body), s.Raw)
	for _, arg := range a.args {
		arg.copy(body, s.Raw)
	}
	if s.Event.HasStack() {
		user := slices.IndexFunc(s.Stack, func(frame perfdata.Frame) bool { return !object.Frame(frame.Address).InKernel() })
		if user < 0 {
			user = len(s.Stack)
		}
		setBytes(a.parts[object.SampleKernelStack].In(body), f.stack(s.Stack[:user]))
		setBytes(a.parts[object.SampleUserStack].In(body), f.stack(s.Stack[user:]))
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
	switch running := f.Here.KernelMapping(""); {
	case running == nil:
		f.doubt("the kernel's frames have no names, since it hides its addresses from this user")
	case !bytes.Equal(running.BuildID, recorded.BuildID) && (recorded.BuildID != nil || running.Start != recorded.Start):
		f.doubt("the kernel's frames have no names, since the recording is from another kernel")
	default:
		f.sameKernel, f.shift = true, running.Start-recorded.Start
	}
}

func (f *foreign) Kernel(address uint64) value.Frame {
	// Modules have no fixed distance to the kernel.
	if frame := f.Here.Kernel(address + f.shift); f.sameKernel && (frame.Module == "" || f.shift == 0) {
		return frame
	}
	return value.Frame{}
}

func (f *foreign) KernelMapping(module string) *trace.Mapping {
	if module == "" {
		return f.kernel
	}
	return f.Here.KernelMapping(module)
}
