package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/ring"
	"gtr/runtime/session"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/sink/trace"
)

// A Player is a session.Recording that reads a file.
type Player struct {
	Machine
	Run    trace.Run
	Target int // the traced process, or 0
	// Losses are the recorded run's. Doubts are what else a user should know of the file.
	Losses []session.Loss
	Doubts []string

	name            string
	reader          *perfdata.Reader
	decoder         decoder
	start, end, now int64
	samples         int64
	record          ring.Record

	events  map[string]*capture.Event
	calls   []sampleCall
	schemas map[source]*object.Record
}

// A decoder makes gtr's records of a file's samples.
type decoder interface {
	// describe returns a schema with its own Event or Sample.
	describe(*perfdata.Event) (*object.Record, error)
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

// Open reads through a recording once, for all that its end says. The Player
// names the code in perf's own recordings by what is on this machine.
func Open(name string, file *io.SectionReader, here Here) (*Player, error) {
	p := &Player{name: name, events: map[string]*capture.Event{}, schemas: map[source]*object.Record{}}
	err := p.survey(file, file.Size(), here)
	if err == nil {
		p.reader, err = perfdata.Open(file, file.Size())
	}
	return p, p.explain(err)
}

func (p *Player) explain(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("cannot replay %s: %w", p.name, err)
}

func (p *Player) survey(file io.ReaderAt, size int64, here Here) error {
	r, err := perfdata.Open(file, size)
	if err != nil {
		return err
	}
	notes := newNotes()
	if p.Machine, p.decoder = notes, notes; !r.Own {
		foreign := newForeign(here, func(doubt string) { p.Doubts = append(p.Doubts, doubt) })
		p.Machine, p.decoder = foreign, foreign
	}
	// Damage ends the survey. If samples come before it, the replay reports it on getting there.
	for err == nil {
		var sample *perfdata.Sample
		var note []byte
		if sample, note, err = r.Next(); note != nil {
			err = notes.read(note)
		} else if sample != nil {
			if p.end = max(p.end, sample.Time); p.samples == 0 {
				p.start = sample.Time
			}
			p.samples++
		}
	}
	p.conclude(r, notes)
	if errors.Is(err, errBadNote) || p.samples == 0 && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (p *Player) conclude(r *perfdata.Reader, notes *notes) {
	if p.Run = r.Run; notes.begin != nil {
		p.start, p.Target = notes.begin.Time, notes.begin.Target
	}
	if p.end = max(p.end, p.start); notes.end != nil {
		p.end, p.Losses = max(p.end, notes.end.Time), notes.losses()
	} else if r.Lost > 0 {
		p.Losses = []session.Loss{{Counter: object.Counter{Cause: object.Events, What: "the buffer was full"}, Count: r.Lost}}
	}
	if p.now = p.start; p.Run.WallStart != 0 {
		p.Run.WallStart += p.start - p.Run.Start
	}
	if p.Run.Start = p.start; r.Cut {
		p.Doubts = append(p.Doubts, fmt.Sprintf("%s was cut before its end, by a kill, a full disk or a partial copy; it holds %d records", p.name, p.samples))
	}
}

// Interval returns when tracing began and ended.
func (p *Player) Interval() (start, end int64) { return p.start, p.end }

// SetNow sets the time that Now returns.
func (p *Player) SetNow(time int64) { p.now = time }

// Now returns how far the replay has got.
func (p *Player) Now() int64 { return p.now }

// Wall turns a time into Unix seconds, if the recording has both clocks.
func (p *Player) Wall(time int64) (seconds float64, known bool) {
	return float64(p.Run.WallStart+time-p.Run.Start) / 1e9, p.Run.WallStart != 0
}

// Lost returns the recorded run's losses.
func (p *Player) Lost() []session.Loss { return p.Losses }

// Event returns the event that the recorded ones of a name are delivered as.
func (p *Player) Event(name string) *capture.Event {
	if p.events[name] == nil {
		p.events[name] = &capture.Event{Name: name}
	}
	return p.events[name]
}

// Sample stands for the script's next call of sample(), and returns what the
// recorded samples of those sites are delivered as.
func (p *Player) Sample(patterns []string) *capture.Sample {
	sample := &capture.Sample{Number: len(p.calls)}
	p.calls = append(p.calls, sampleCall{patterns, sample})
	clear(p.schemas)
	return sample
}

// Next returns the next event or sample, which is valid until the next call.
func (p *Player) Next() (session.Event, error) {
	for {
		sample, _, err := p.reader.Next()
		if err != nil {
			return session.Event{}, p.explain(err)
		} else if sample != nil {
			e, err := p.convert(sample)
			return e, p.explain(err)
		}
	}
}

func (p *Player) convert(s *perfdata.Sample) (e session.Event, err error) {
	header := append(p.record[:0], make([]byte, object.HeaderSize)...)
	binary.LittleEndian.PutUint64(header[object.HeaderTime:], uint64(s.Time))
	binary.LittleEndian.PutUint32(header[object.HeaderCPU:], uint32(s.CPU))
	binary.LittleEndian.PutUint32(header[object.HeaderTID:], uint32(s.TID))
	binary.LittleEndian.PutUint32(header[object.HeaderPID:], uint32(s.PID))
	recorded, err := p.decoder.describe(s.Event)
	if err != nil {
		return e, err
	}
	if p.record, e.Site, err = p.decoder.decode(header, s); err != nil {
		return e, err
	}
	from := source{s.Event, e.Site}
	if p.schemas[from] == nil {
		p.schemas[from] = p.address(*recorded, e.Site.Name)
	}
	e.Record, e.Schema = p.record, p.schemas[from]
	return e, nil
}

// address directs a schema to the script's handlers. A sample goes to the call of
// sample() that took it, if the script's call of that number has its site, and
// else to the first call that has.
func (p *Player) address(schema object.Record, site string) *object.Record {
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
	names := []string{essence(site)}
	for tracepoint, kind := range map[string]string{"tracepoint:syscalls:sys_enter_": "syscall:", "tracepoint:syscalls:sys_exit_": "sysret:"} {
		if call, found := strings.CutPrefix(site, tracepoint); found {
			names = append(names, kind+call)
		}
	}
	return names
}

func covers(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return wildcard.Matches(essence(pattern), name) })
}

// essence leaves out how often a perf event is sampled, which the recording has settled.
func essence(site string) string {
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
