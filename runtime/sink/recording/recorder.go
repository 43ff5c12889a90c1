package recording

import (
	"encoding/binary"
	"encoding/json"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/loss"
	"gtr/runtime/internal/memo"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/trace"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// A Recorder writes a perf.data file that a Player can replay.
type Recorder struct {
	*perfdata.Writer
	machine Machine
	schemas memo.Map[*event.Schema, *recorded]
	sites   memo.Map[*target.Site, int] // their numbers, plus 1
	named   memo.Map[uint64, bool]
	cgroups memo.Map[uint64, bool] // those that were named
	user    []object.Frame         // those that were named, in order
	modules map[string]bool
	private []byte
}

// recorded has those of a schema's fields that stand for code or a cgroup, which the recording must name.
type recorded struct{ code []*value.Plan }

// NewRecorder begins a recording.
func NewRecorder(file perfdata.File, run trace.Run, machine Machine) *Recorder {
	return &Recorder{Writer: perfdata.NewWriter(file, run), machine: machine, modules: map[string]bool{}}
}

func (r *Recorder) note(n note) {
	data, _ := json.Marshal(n) // Plain data cannot fail to marshal.
	r.Note(data)
}

// Begin notes when tracing began, and which process it was for.
func (r *Recorder) Begin(time int64, target int) { r.note(note{Begin: &begin{time, target}}) }

// Describe returns the Private of the trace.Type for an event's or a sample's records.
func Describe(record *event.Schema) []byte {
	s := schema{Layout: layoutOf(types.Key{}, record.Type)}
	if s.Sample = record.Kind == object.SampleRecord; s.Sample {
		s.Number = record.Sample.Number
	} else {
		s.Name = text(record.Event.Name)
	}
	data, _ := json.Marshal(s) // Plain data cannot fail to marshal.
	return data
}

// Record writes an event. perf shows the fields of flat, and gtr replays the bytes of e.
func (r *Recorder) Record(e *event.Event, flat *trace.Record) error {
	s := r.schemas.Get(e.Schema)
	if s == nil {
		containers := e.Schema.Plan.Select(func(t *types.Type) bool { return t.Kind == types.Container })
		s = &recorded{append(e.Schema.CodeFields(), containers...)}
		r.schemas.Set(e.Schema, s)
	}
	site := r.sites.Get(e.Site) - 1
	if site < 0 {
		site = r.sites.Len()
		r.sites.Set(e.Site, site+1)
		r.note(note{Site: new(text(e.Site.Name))})
	}
	for _, part := range s.code {
		r.nameAll(part.In(e.Body()))
	}
	r.private = pack(binary.AppendUvarint(r.private[:0], uint64(site)), e.Body()[:e.Schema.SavedSize()])
	flat.Private = r.private
	return r.Write(flat)
}

func (r *Recorder) nameAll(d types.Datum) {
	if d.Type.Kind == types.Cgroup || d.Type.Kind == types.Container {
		r.nameCgroup(uint64(d.Word()))
		return
	}
	if d.Type.Kind.IsWord() {
		if word := uint64(d.Word()); d.Type.Kind == types.Symbol || object.Frame(word).InKernel() {
			r.name(word)
		}
		return
	}
	if d.Type.Kind == types.Copy {
		data, _ := d.Buffer()
		for _, address := range value.CodeIn(d.Type.Form, data) {
			r.name(address)
		}
	}
	if d.Type.Kind != types.Stack {
		return
	}
	for words, _ := d.Buffer(); len(words) > 0; words = words[types.WordSize:] {
		word := binary.LittleEndian.Uint64(words)
		if r.name(word); object.Frame(word).InKernel() {
			r.name(word - 1) // A return address is named by the byte before it.
		}
	}
}

func (r *Recorder) nameCgroup(id uint64) {
	if !r.cgroups.Get(id) {
		named := r.machine.Cgroup(id)
		r.cgroups.Set(id, true)
		r.note(note{Cgroup: &cgroup{id, text(named.Path), named.Container}})
	}
}

func (r *Recorder) name(word uint64) {
	if !r.named.Get(word) {
		r.named.Set(word, true)
		r.noteFrame(word)
	}
}

func (r *Recorder) noteFrame(word uint64) {
	var named addrspace.Frame
	if user := object.Frame(word); !user.InKernel() {
		named, r.user = r.machine.Lookup(user), append(r.user, user)
	} else {
		in := r.machine.Kernel(word)
		named = addrspace.Frame{Name: in.Name, Offset: in.Offset, Module: in.Module}
		if !r.modules[in.Module] {
			r.modules[in.Module] = true
			r.note(note{Mapping: r.machine.KernelMapping(in.Module)})
		}
	}
	r.note(note{Code: &code{Word: word, Frame: new(frameOf(named))}})
}

// Close finishes the file. It adds the source lines now, because finding them would be too
// slow while events arrive.
func (r *Recorder) Close(time int64, losses loss.List) error {
	for _, word := range r.user {
		c := code{Word: uint64(word)}
		for _, f := range r.machine.Source(word) {
			c.Source = append(c.Source, frameOf(f))
		}
		r.note(note{Code: &c})
	}
	last := end{Time: time}
	for _, l := range losses {
		last.Losses = append(last.Losses, storedLoss{l.Cause.String(), l.What, l.Count})
	}
	r.note(note{End: &last})
	return r.Writer.Close(losses.ByCause()[object.Events])
}
