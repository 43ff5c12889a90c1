package api

import (
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/container"
	"gtr/runtime/session"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// A madeUpSource is the session's source under gtr test. Its events are those that probe
// functions have emitted on the host, and its clock moves only when the test says so.
// It is also the value.Names for the stacks that the test makes up.
type madeUpSource struct {
	session.NoProbes
	// The clock runs from now to goal, and stops at each timer on the way.
	now, goal int64
	queue     []*event.Event
	faults    int64
	frames    []string
	// containers are known to probes by their positions, from 1.
	containers []capture.Container
}

func (s *madeUpSource) Now() int64 { return s.now }

// Read delivers the whole queue, even if a handler ends the run. A real run delivers those
// events when it finishes, and a test should not have to call finish() to see them.
func (s *madeUpSource) Read(nextTimer int64, deliver func(*event.Event) bool) (time.Duration, error) {
	queue := s.queue
	s.queue = nil
	for _, e := range queue {
		deliver(e)
	}
	if queue == nil {
		if s.now = max(s.now, min(nextTimer, s.goal)); nextTimer > s.goal {
			return 0, io.EOF
		}
	}
	return 0, nil
}

func (s *madeUpSource) Losses() (losses loss.List) {
	losses.Add(object.Counter{Cause: object.Faults}, s.faults)
	return losses
}

// ReportLosses has nothing to add to the test's own list of faults.
func (s *madeUpSource) ReportLosses() {}

func (s *madeUpSource) End(os.Signal) int { return 0 }

// A madeUpHeader is where and in which thread a firing takes place.
type madeUpHeader struct {
	site          string
	cpu, pid, tid int64
}

// encode returns the event that a probe would make now for a record with some fields.
func (s *madeUpSource) encode(record object.Record, header madeUpHeader, fields *capture.Table) (_ *event.Event, err error) {
	if record.Type, err = capture.TypeOfRead(fields); err != nil {
		return nil, err
	}
	e := &event.Event{Record: make([]byte, object.HeaderSize+record.Type.Size()), Schema: event.NewSchema(record), Site: &target.Site{Name: header.site}}
	e.SetHeader(s.now, int(header.cpu), int(header.pid), int(header.tid))
	return e, capture.Encode(e.Schema.Plan.In(e.Body()), fields)
}

// stack returns a stack whose frames have the names on the lines of text.
func (s *madeUpSource) stack(text string) capture.Packed {
	var words []byte
	for name := range strings.Lines(text) {
		words = binary.LittleEndian.AppendUint64(words, uint64(object.FirstHostCode.Frame(uint64(len(s.frames)))))
		s.frames = append(s.frames, strings.TrimSpace(name))
	}
	return capture.Packed{Kind: types.Stack, Data: string(words)}
}

// container returns c with the id by which it is stored.
func (s *madeUpSource) container(c capture.Container) capture.Container {
	if c.Name == "" {
		return capture.Container{}
	}
	i := slices.Index(s.containers, c)
	if i < 0 {
		i, s.containers = len(s.containers), append(s.containers, c)
	}
	c.Cgroup = uint64(i + 1)
	return c
}

func (s *madeUpSource) Cgroup(id uint64) container.Cgroup {
	if id == 0 || id > uint64(len(s.containers)) {
		return container.Unknown(id)
	}
	return container.Cgroup{Container: s.container(s.containers[id-1])}
}

func (s *madeUpSource) Kernel(uint64) value.Frame { return value.Frame{} }

func (s *madeUpSource) Lookup(word object.Frame) addrspace.Frame {
	return addrspace.Frame{Name: s.frames[word.Offset()]}
}

func (s *madeUpSource) Source(word object.Frame) []addrspace.Frame {
	return []addrspace.Frame{s.Lookup(word)}
}
