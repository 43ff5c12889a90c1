package recording

import (
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/memo"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/linux/container"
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
	*foreignKernel
	reader  *perfdata.Reader
	schemas memo.Map[*perfdata.Event, *perfEvent]
	code    foreignCode
	rules   memo.Map[object.Frame, object.Rule]
	// shortfalls counts the stacks that lack frames, by the cause.
	shortfalls map[string]int64
	words      []byte
}

// A perfEvent is one of perf's events, presented as if a call of sample() had taken it.
type perfEvent struct {
	*event.Schema
	site *target.Site
	args []argument
}

func newForeign(local Local, reader *perfdata.Reader, kallsyms string) *foreign {
	return &foreign{
		Local: local, reader: reader, foreignKernel: newForeignKernel(local.Machine, reader, kallsyms),
		code: newForeignCode(local.Space, reader.Run.Release), shortfalls: map[string]int64{},
	}
}

// maxFrames is well above the 127 that perf record takes unless a sysctl has been raised.
const maxFrames = 512

func (f *foreign) describe(e *perfdata.Event) (*event.Schema, error) {
	if a := f.schemas.Get(e); a != nil {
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
	// Each record is zeroed before it is filled, so its fields are no larger than this file needs.
	most := (f.reader.Largest + types.WordSize - 1) &^ (types.WordSize - 1)
	if e.HasRaw() {
		add(object.SampleRaw, types.Text(min(most, types.MaxString)))
	}
	if e.HasRaw() && e.Format != "" {
		var args types.Type
		var err error
		if args, a.args, err = argumentsOf(e.Format); err != nil {
			return nil, fmt.Errorf("it is damaged: the format of %s: %w", a.site.Name, err)
		}
		add(object.SampleArgs, args)
	}
	if e.HasStack() {
		stack := types.Type{Kind: types.Stack, Cap: maxFrames * types.WordSize}
		if e.HasWholeStack() {
			stack.Cap = min(most, stack.Cap)
		}
		add(object.SampleKernelStack, stack)
		add(object.SampleUserStack, stack)
	}
	a.Schema = event.NewSchema(object.Record{Kind: object.SampleRecord, Type: t, Sample: &capture.Sample{Number: -1, Stacks: e.HasStack()}})
	for i := range a.args {
		a.args[i].plan = &a.SampleFields.Args.Fields[i]
	}
	f.schemas.Set(e, a)
	return a.Schema, nil
}

var withCorePMU = regexp.MustCompile(`^(?:software|cpu|cpu_[a-z]+|armv[0-9]\w*)/([\w.-]+)[,/]`)

// siteOf names an event as a script would.
func siteOf(e *perfdata.Event) string {
	kind, config := e.Attributes()
	name := safetext.Line(e.Name)
	// Newer versions of perf write cycles as cpu/cycles/, or as cpu_core/cycles/ if the CPUs differ.
	if match := withCorePMU.FindStringSubmatch(name); match != nil && kind == unix.PERF_TYPE_SOFTWARE {
		return "software:" + match[1]
	} else if match != nil && kind < unix.PERF_TYPE_MAX {
		return "hardware:" + match[1]
	}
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
	a := f.schemas.Get(s.Event)
	dst = append(dst, make([]byte, a.SavedSize())...)
	body, fields := dst[len(dst)-a.SavedSize():], &a.SampleFields
	setBytes(fields.Comm.In(body), []byte(s.Comm))
	fields.IP.In(body).SetWord(int64(s.IP.Address))
	fields.Symbol.In(body).SetWord(int64(f.word(s.PID, s.IP)))
	fields.Addr.In(body).SetWord(int64(s.Addr))
	fields.Period.In(body).SetWord(int64(s.Period))
	if fields.Raw != nil {
		setBytes(fields.Raw.In(body), s.Raw)
	}
	for i := range a.args {
		a.args[i].copy(body, s.Raw)
	}
	if s.Event.HasStack() {
		user := slices.IndexFunc(s.Stack, func(frame perfdata.Frame) bool { return !frame.Kernel })
		if user < 0 {
			user = len(s.Stack)
		}
		f.setFrames(s.PID, s.Stack[:user])
		setBytes(fields.KernelStack.In(body), f.words)
		if f.setFrames(s.PID, s.Stack[user:]); s.LacksUserStack {
			f.endIncomplete("the recording ends before their deferred user frames")
		} else if len(f.words) == 0 {
			f.unwind(s)
		}
		setBytes(fields.UserStack.In(body), f.words)
	}
	return dst, a.site, nil
}

func setBytes(d types.Datum, data []byte) {
	// SetBuffer copies the text, so it need not be a copy already.
	d.SetBuffer(unsafe.String(unsafe.SliceData(data), min(len(data), d.Type.Cap)), len(data) > d.Type.Cap)
}

func (f *foreign) push(word object.Frame) {
	f.words = binary.LittleEndian.AppendUint64(f.words, uint64(word))
}

func (f *foreign) setFrames(pid int, frames []perfdata.Frame) {
	f.words = f.words[:0]
	for i, frame := range frames {
		word := f.word(pid, frame)
		if i > 0 && !frame.Kernel {
			word |= object.FrameReturns
		}
		f.push(word)
	}
}

func (f *foreign) endIncomplete(cause string) {
	f.push(object.FrameIncomplete)
	f.shortfalls[cause]++
}

func (f *foreign) word(pid int, frame perfdata.Frame) object.Frame {
	if frame.Kernel {
		return f.foreignKernel.word(frame)
	}
	return f.code.word(pid, frame)
}

func (f *foreign) Cgroup(id uint64) container.Cgroup { return container.Unknown(id) }

func (f *foreign) Kernel(address uint64) value.Frame { return f.name(address) }

func (f *foreign) KernelMapping(module string) *trace.Mapping {
	if module == "" {
		return f.reader.Kernel
	}
	return f.Local.KernelMapping(module)
}

func (f *foreign) warnings() (all []string) {
	if omitted := f.reader.Omissions(); omitted != nil {
		all = append(all, "the replay leaves out what gtr does not read: "+strings.Join(omitted, ", "))
	}
	if f.reader.Disordered() {
		all = append(all, "some samples may be out of order, since sorting them would take more than 1 GB; record with a smaller -m")
	}
	for _, cause := range slices.Sorted(maps.Keys(f.shortfalls)) {
		all = append(all, fmt.Sprintf("incomplete stacks: %d, since %s", f.shortfalls[cause], cause))
	}
	return slices.Concat(all, f.foreignKernel.warnings(), f.code.warnings())
}
