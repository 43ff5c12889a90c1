package session

import (
	"slices"
	"strconv"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/bpffile"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/ring"
	"gtr/runtime/value/state"
)

// An Object is a compiled BPF file. It is attached at the next commit.
type Object struct {
	*bpffile.File
	// Used says that host code has read a map or handles one, and so shows what it wants.
	Used bool
}

// A feed is an output map of an Object.
type feed struct {
	*bpffile.Map
	events    *perf.Set // nil for a ring buffer
	listeners []*listener
}

// LoadObject loads a file, so that its maps can be filled before its programs run.
func (s *Session) LoadObject(path string) (*Object, error) {
	file, err := bpffile.Load(path, s.Kernel)
	if err != nil {
		return nil, err
	}
	s.objects = append(s.objects, &Object{File: file})
	for _, m := range file.Maps {
		if m.IsOutput() {
			s.feeds = append(s.feeds, &feed{Map: m})
		}
	}
	return s.objects[len(s.objects)-1], nil
}

func (s *Session) sourceOf(m *bpffile.Map) ring.Source {
	return ring.Source(1 + slices.IndexFunc(s.feeds, func(f *feed) bool { return f.Map == m }))
}

// OnOutput has run called for each record of an output map, which is then not
// printed. The record has no Schema or Site.
func (s *Session) OnOutput(m *bpffile.Map, run func(Event) error) {
	f := s.feeds[s.sourceOf(m)-1]
	f.listeners = append(f.listeners, newListener(run))
}

func (s *Session) attachObjects() error {
	for s.attachedObjects < len(s.objects) {
		o := s.objects[s.attachedObjects]
		s.attachedObjects++ // one that fails is not tried again
		for _, m := range o.Maps {
			if err := s.listenToFeed(m); err != nil {
				return err
			}
		}
		left, err := o.Attach(s.Log.perfLog())
		if err != nil {
			return err
		}
		if left != nil {
			s.Log.Notice("%s: not attached, for want of a place in the section's name: %s", o.Path, diag.List(left, "and"))
		}
		if s.Scope != object.WholeSystem {
			s.Log.Notice("%s fires in all processes: the scope does not apply to it", o.Path)
		}
	}
	return nil
}

func (s *Session) listenToFeed(m *bpffile.Map) (err error) {
	if !m.IsOutput() {
		return nil
	}
	if err := s.startReader(); err != nil {
		return err
	}
	if s.saving {
		s.Log.Printf("gtr: the recording will lack the records of map '%s': --save holds none of a compiled object's", m.Name)
	}
	source := s.sourceOf(m)
	if m.IsRing() {
		return s.reader.AddRing(source, m.FD(), m.Size())
	}
	f := s.feeds[source-1]
	f.events, err = s.openOutputs(source, m.PutEvent)
	return err
}

func (s *Session) deliverFed(record ring.Record) {
	f := s.feeds[record.Source()-1]
	if s.Timestamps {
		s.Output.stampLines(record.Time())
		defer s.Output.stampLines(0)
	}
	if f.listeners != nil {
		s.dispatch(Event{Record: record}, f.listeners)
		return
	}
	_, _ = s.Output.Write(append(s.appendFed(append(s.line[:0], f.Name+": "...), f.RecordType(), record.Body()), '\n'))
}

func (s *Session) appendFed(dst []byte, typ btf.Type, data []byte) []byte {
	if typ == nil {
		return strconv.AppendQuoteToASCII(dst, string(data))
	}
	return append(dst, safetext.Line(s.Codec.Text(bpffile.Decode(typ, data)))...)
}

func (s *Session) addFeedLosses(losses []Loss) []Loss {
	for _, f := range s.feeds {
		if f.events != nil {
			full := object.Counter{Cause: object.Events, What: "the buffer of map '" + f.Name + "' was full", Remedy: "make it larger with --buffer"}
			losses = addLoss(losses, full, f.events.Lost())
			losses = addCPUGaps(losses, diag.Span{}, "the buffer of map '"+f.Name+"'", f.events.Gaps())
		}
	}
	return losses
}

// printUnusedObjects prints what the programs have stored.
func (s *Session) printUnusedObjects() {
	for _, o := range s.objects[:s.attachedObjects] {
		for _, m := range o.Maps {
			if o.Used || !m.IsData() || m.IsConstant() {
				continue
			}
			var rows []state.Row
			err := m.Each(func(key, value capture.Value, isZero bool) {
				if !isZero || !m.IsArray() {
					rows = append(rows, state.Row{Key: key, Value: m.Total(value)})
				}
			})
			if s.succeeds(err) && rows != nil && (s.Export == nil || !s.Export.ShowMap(m.Name, rows)) {
				_, _ = s.Output.Write([]byte(s.State.DrawRows(m.Name, rows) + "\n\n"))
			}
		}
	}
}

func (s *Session) closeObjects() {
	for _, o := range s.objects {
		o.Close()
	}
	for _, f := range s.feeds {
		if f.events != nil {
			f.events.Close()
		}
	}
}
