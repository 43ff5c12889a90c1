package recording

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/internal/loss"
	"gtr/runtime/internal/memo"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/event"
)

// A Player reads the events of a recording.
type Player struct {
	Machine
	Run    trace.Run
	Target int // the traced process, or 0
	// Losses are the recorded run's.
	Losses loss.List

	name       string
	reader     *perfdata.Reader
	decoder    decoder
	start, end int64
	event      event.Event

	events  map[string]*capture.Event
	calls   []sampleCall
	schemas memo.Map[source, *event.Schema]
}

// A decoder makes gtr's records of a file's samples.
type decoder interface {
	// describe returns the schema of a perf event. No handler subscribes to its Event or Sample.
	describe(*perfdata.Event) (*event.Schema, error)
	// decode appends a record's body to dst.
	decode(dst []byte, s *perfdata.Sample) ([]byte, *target.Site, error)
}

type source struct {
	event *perfdata.Event
	site  *target.Site
}

type sampleCall struct {
	patterns []string
	sample   *capture.Sample
}

// Open reads through a recording once, because the names and losses are at its end. For a
// file from perf record, the Player takes the names of code from this machine.
func Open(name string, input perfdata.Input, local Local) (p *Player, err error) {
	p = &Player{name: name, events: map[string]*capture.Event{}}
	notes := newNotes()
	if p.reader, err = perfdata.Open(input); err != nil {
		return nil, p.explain(err)
	} else if !p.reader.Own {
		go local.KernelMapping("") // This reads the kernel's symbols, which takes as long as scanning a large file.
	}
	if err := p.reader.Scan(notes.read); err != nil {
		return nil, p.explain(err)
	}
	if p.Machine, p.decoder = notes, notes; !p.reader.Own {
		foreign := newForeign(local, p.reader, input.Kallsyms)
		p.Machine, p.decoder = foreign, foreign
	}
	p.summarize(p.reader, notes)
	return p, nil
}

func (p *Player) explain(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("cannot replay %s: %w", p.name, err)
}

func (p *Player) summarize(r *perfdata.Reader, notes *notes) {
	if p.Run, p.start, p.end = r.Run, r.First, r.Last; notes.begin != nil {
		p.start, p.Target = notes.begin.Time, notes.begin.Target
	}
	if p.end = max(p.end, p.start); notes.end != nil {
		p.end, p.Losses = max(p.end, notes.end.Time), notes.losses()
	} else if r.Lost > 0 {
		p.Losses = loss.List{{Counter: object.Counter{Cause: object.Events, What: "the buffer was full"}, Count: r.Lost}}
	}
	if p.Run.WallStart != 0 {
		p.Run.WallStart += p.start - p.Run.Start
	}
	p.Run.Start = p.start
}

// Warnings returns what a user should know of the file, and of the samples that have been read.
func (p *Player) Warnings() (all []string) {
	if r := p.reader; r.Cut {
		all = append(all, fmt.Sprintf("%s was cut before its end, by a kill, a full disk or a partial copy; it holds %d records", p.name, r.Samples))
	}
	if foreign, is := p.decoder.(*foreign); is {
		all = append(all, foreign.warnings()...)
	}
	return all
}

// Interval returns when tracing began and ended.
func (p *Player) Interval() (start, end int64) { return p.start, p.end }

// Event returns the topic under which the recorded events of a name are delivered.
func (p *Player) Event(name string) *capture.Event {
	if p.events[name] == nil {
		p.events[name] = &capture.Event{Name: name}
	}
	return p.events[name]
}

// Sample registers the script's next call of sample(). It returns the topic under which the
// recorded samples of those sites are delivered.
func (p *Player) Sample(patterns []string) *capture.Sample {
	sample := &capture.Sample{Number: len(p.calls)}
	p.calls = append(p.calls, sampleCall{patterns, sample})
	p.schemas.Clear()
	return sample
}

// Next returns the next event or sample, which is valid until the next call.
func (p *Player) Next() (*event.Event, error) {
	sample, err := p.reader.Next()
	if err != nil {
		return nil, p.explain(err)
	}
	e, err := p.convert(sample)
	return e, p.explain(err)
}

func (p *Player) convert(s *perfdata.Sample) (*event.Event, error) {
	e := &p.event
	e.Record = append(e.Record[:0], make([]byte, object.HeaderSize)...)
	e.SetHeader(s.Time, s.CPU, s.PID, s.TID)
	recorded, err := p.decoder.describe(s.Event)
	if err != nil {
		return nil, err
	}
	if e.Record, e.Site, err = p.decoder.decode(e.Record, s); err != nil {
		return nil, err
	}
	from := source{s.Event, e.Site}
	if e.Schema = p.schemas.Get(from); e.Schema == nil {
		e.Schema = p.route(*recorded, e.Site.Name)
		p.schemas.Set(from, e.Schema)
	}
	return e, nil
}

// route returns a copy of a schema whose topic is one that the replaying script knows. If the
// sample was taken by the nth call of sample(), and this script's nth call covers its site, it
// goes to that call. Otherwise it goes to the first call that covers the site.
func (p *Player) route(schema event.Schema, site string) *event.Schema {
	if schema.Kind == object.EventRecord {
		schema.Event = p.Event(schema.Event.Name)
		return &schema
	}
	number, names := schema.Sample.Number, aliasesOf(site)
	for i, call := range slices.Backward(p.calls) {
		if slices.ContainsFunc(call.patterns, func(pattern string) bool { return covers(pattern, names) }) {
			if schema.Sample = call.sample; i == number {
				break
			}
		}
	}
	return &schema
}

// aliasesOf returns the names by which a script may ask for what fired at a site.
func aliasesOf(site string) []string {
	names := []string{withoutRate(site)}
	for tracepoint, kind := range map[string]string{"tracepoint:syscalls:sys_enter_": "syscall:", "tracepoint:syscalls:sys_exit_": "sysret:"} {
		if call, found := strings.CutPrefix(site, tracepoint); found {
			names = append(names, kind+call)
		}
	}
	return names
}

func covers(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return wildcard.Matches(withoutRate(pattern), name) })
}

// withoutRate leaves out how often a perf event is sampled, since a replay cannot change that.
func withoutRate(site string) string {
	if IsTimer(site) {
		return "profile"
	}
	if parts := strings.Split(site, ":"); len(parts) == 3 && slices.Contains([]string{"software", "hardware", "pmu"}, parts[0]) {
		return parts[0] + ":" + parts[1]
	}
	return site
}

// IsTimer reports whether the periods of a site's samples are nanoseconds of CPU time.
func IsTimer(site string) bool {
	return slices.ContainsFunc([]string{"profile:", "software:cpu-clock", "software:task-clock"}, func(start string) bool {
		return strings.HasPrefix(site, start)
	})
}
