package recording

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/loss"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/linux/container"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/trace"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// notes holds what a Recorder wrote between the samples. It is the Machine and the decoder
// for gtr's own recordings.
type notes struct {
	begin    *begin
	end      *end
	sites    []*target.Site
	frames   map[uint64]addrspace.Frame
	sources  map[uint64][]addrspace.Frame
	mappings map[string]*trace.Mapping // by path
	schemas  map[*perfdata.Event]*described
	cgroups  map[uint64]container.Cgroup
}

type described struct {
	*event.Schema
	// checked has the fields that must be validated, since the file may be damaged.
	checked []*value.Plan
}

func newNotes() *notes {
	return &notes{
		frames: map[uint64]addrspace.Frame{}, sources: map[uint64][]addrspace.Frame{},
		mappings: map[string]*trace.Mapping{}, schemas: map[*perfdata.Event]*described{}, cgroups: map[uint64]container.Cgroup{},
	}
}

var errBadNote = errors.New("it is damaged: one of gtr's descriptions in it is malformed")

func (n *notes) read(data []byte) error {
	var next note
	switch err := json.Unmarshal(data, &next); {
	case err != nil:
		return errBadNote
	case next.Site != nil:
		n.sites = append(n.sites, &target.Site{Name: safetext.Line(string(*next.Site))})
	case next.Mapping != nil:
		n.mappings[next.Mapping.Path] = next.Mapping
	case next.Cgroup != nil:
		n.cgroups[next.Cgroup.ID] = container.Cgroup{Path: string(next.Cgroup.Path), Container: container.AsText(next.Cgroup.Container)}
	case next.Begin != nil:
		n.begin = next.Begin
	case next.End != nil:
		n.end = next.End
	case next.Code != nil && next.Code.Frame != nil:
		n.frames[next.Code.Word] = next.Code.Frame.parse()
	case next.Code != nil:
		for _, f := range next.Code.Source {
			n.sources[next.Code.Word] = append(n.sources[next.Code.Word], f.parse())
		}
	}
	return nil
}

func (n *notes) losses() (losses loss.List) {
	for _, l := range n.end.Losses {
		for cause := range object.Cause(object.NumCauses) {
			if cause.String() == l.Cause {
				losses = append(losses, loss.Loss{Counter: object.Counter{Cause: cause, What: safetext.Line(l.What)}, Count: l.Count})
			}
		}
	}
	return losses
}

func (n *notes) Kernel(address uint64) value.Frame {
	f := n.frames[address]
	return value.Frame{Name: f.Name, Offset: f.Offset, Module: f.Module}
}

func (n *notes) Lookup(word object.Frame) addrspace.Frame { return n.frames[uint64(word)] }

// Source has no lines to give if the recording was truncated, since they come at its end.
func (n *notes) Source(word object.Frame) []addrspace.Frame {
	if frames := n.sources[uint64(word)]; frames != nil {
		return frames
	}
	return []addrspace.Frame{n.Lookup(word)}
}

func (n *notes) Cgroup(id uint64) container.Cgroup {
	return cmp.Or(n.cgroups[id], container.Unknown(id))
}

func (n *notes) KernelMapping(module string) *trace.Mapping { return n.mappings[pathOfModule(module)] }

func (n *notes) describe(e *perfdata.Event) (*event.Schema, error) {
	if d := n.schemas[e]; d != nil {
		return d.Schema, nil
	}
	var s schema
	if json.Unmarshal(e.Type.Private, &s) != nil {
		return nil, errBadNote
	}
	t, ok := s.Layout.parse(new(maxFields))
	if !ok || !t.Is(types.Record) || t.Size() > maxBody || s.Sample && !isSample(&t) {
		return nil, errBadNote
	}
	record := object.Record{Kind: object.EventRecord, Type: t, Event: &capture.Event{Name: string(s.Name)}}
	if s.Sample {
		record = object.Record{Kind: object.SampleRecord, Type: t, Sample: &capture.Sample{Number: s.Number, Stacks: e.Type.HasStack}}
	}
	d := &described{Schema: event.NewSchema(record)}
	d.checked = d.Plan.Select(canBeInvalid)
	n.schemas[e] = d
	return d.Schema, nil
}

func (n *notes) decode(dst []byte, s *perfdata.Sample) ([]byte, *target.Site, error) {
	d := n.schemas[s.Event]
	dst = append(dst, make([]byte, d.SavedSize())...)
	body := dst[len(dst)-d.SavedSize():]
	site, size := binary.Uvarint(s.Raw)
	if size <= 0 || site >= uint64(len(n.sites)) || !unpack(body, s.Raw[size:]) ||
		slices.ContainsFunc(d.checked, func(p *value.Plan) bool { return !isValid(p.In(body)) }) {
		return dst, nil, fmt.Errorf("it is damaged: the record of time %d does not fit its description", s.Time)
	}
	return dst, n.sites[site], nil
}
