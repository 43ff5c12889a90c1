// Package sink sends a run's results where the command line says: to files in
// other tools' formats, to JSON, and to Prometheus.
package sink

import (
	"errors"
	"io"
	"math"
	"net/netip"
	"os"
	"slices"
	"time"

	"gtr/compiler/object"
	"gtr/runtime/session"
	"gtr/runtime/sink/metrics"
	"gtr/runtime/sink/outfile"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/state"
)

// A Config says where results go. The zero Config is text on standard output.
type Config struct {
	Stdout  io.Writer // nil for the process's own
	Results string    // a file in place of Stdout
	JSON    bool
	Saves   []string
	Metrics netip.AddrPort
}

// A Scene is the run that the results are of, which may be a recorded one.
type Scene struct {
	Run     trace.Run
	Machine recording.Machine
	Target  int
	Now     func() int64
	Losses  func() []session.Loss
}

// Outputs is a session.Exporter.
type Outputs struct {
	// JSON is nil if results are text.
	JSON *JSON

	config   Config
	results  *outfile.File
	saves    []*save
	streams  []*save // those that are not drawn at the end
	server   *metrics.Server
	requests chan func() error

	session   *session.Session
	scene     Scene
	flattener *flattener
	profiler  *profiler // nil unless a profile is saved
	gatherer  *gatherer
	totals    *state.Totals

	begun, finished bool
	unflushed       bool
}

// Open makes the files and takes the port, so that no run starts whose results
// have nowhere to go. Close must follow.
func Open(config Config) (o *Outputs, err error) {
	o = &Outputs{config: config, requests: make(chan func() error, 1)}
	if config.Results != "" {
		o.results, err = outfile.Create(config.Results)
	}
	for i := 0; i < len(config.Saves) && err == nil; i++ {
		var s *save
		if s, err = create(config.Saves[i]); err == nil {
			o.saves = append(o.saves, s)
		}
	}
	if config.Metrics.IsValid() && err == nil {
		o.server, err = metrics.Listen(config.Metrics, o.scrape)
	}
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

// Results returns where the session's Output is to write.
func (o *Outputs) Results() io.Writer {
	switch {
	case o.results != nil:
		return o.results
	case o.config.Stdout != nil:
		return o.config.Stdout
	}
	return os.Stdout
}

// Attach makes o the exporter of a session that has not run yet.
func (o *Outputs) Attach(s *session.Session, scene Scene) {
	o.session, o.scene, s.Export = s, scene, o
	if o.config.JSON {
		o.JSON = newJSON(s)
	}
	locator := newLocator(scene.Machine, s.Codec)
	o.flattener = newFlattener(locator)
	for _, save := range o.saves {
		if save.stream == nil {
			o.profiler = &profiler{locator: locator, index: map[string]*sampled{}}
			continue
		}
		save.to, o.streams = save.stream(save.files, scene), append(o.streams, save)
		s.ExpectSaving()
	}
	o.totals = s.State.KeepTotals(o.keysToKeep)
	if o.server != nil {
		o.gatherer = newGatherer(locator, o.totals, s.Log)
	}
}

func (o *Outputs) keysToKeep(decl *state.Decl) int {
	switch {
	case o.profiler != nil && isKeyedByStack(decl):
		return math.MaxInt
	case o.server != nil:
		return decl.Capacity
	}
	return 0
}

// WantsSpans reports whether a timeline is saved.
func (o *Outputs) WantsSpans() bool {
	return slices.ContainsFunc(o.saves, func(s *save) bool { return s.spans })
}

// Begin starts the files that grow during the run, and so empties older ones.
func (o *Outputs) Begin() (err error) {
	if o.begun = true; o.results != nil {
		err = o.results.Keep()
	}
	for _, s := range o.streams {
		if s.to.begin != nil {
			s.to.begin(o.scene.Now(), o.scene.Target)
		}
		err = errors.Join(err, s.once(s.to.flush()))
		if !s.failed {
			err = errors.Join(err, s.once(s.keep()))
		}
	}
	if o.server != nil {
		o.session.Log.Notice("serving metrics at http://%v/metrics", o.server.Address)
	}
	return err
}

// flushDelay is the most that a kill takes from a recording, unless a handler holds gtr up.
const flushDelay = 100 * time.Millisecond

// Record saves an event, a span or a sample.
func (o *Outputs) Record(e *session.Event) (err error) {
	if !o.holds(e) {
		return nil
	}
	flat := o.flattener.flatten(e)
	if flat.Type.Kind == trace.Sample && o.profiler != nil {
		o.profiler.addSample(flat)
	}
	for _, s := range o.streams {
		if !s.failed && (s.spans || flat.Type.Kind != trace.Span) {
			if failure := s.to.write(e, flat); failure != nil {
				err = errors.Join(err, s.once(failure))
			}
		}
	}
	if !o.unflushed {
		o.unflushed = true
		time.AfterFunc(flushDelay, func() { o.requests <- o.flush })
	}
	return err
}

func (o *Outputs) holds(e *session.Event) bool {
	return len(o.streams) > 0 || o.profiler != nil && e.Schema.Kind == object.SampleRecord
}

func (o *Outputs) flush() (err error) {
	o.unflushed = false
	for _, s := range o.streams {
		err = errors.Join(err, s.once(s.to.flush()))
	}
	return err
}

// Show takes what a saved file holds, and writes the rest if results are JSON.
func (o *Outputs) Show(e *session.Event) bool {
	if o.JSON != nil && !o.holds(e) {
		o.JSON.event(*e)
	}
	return o.JSON != nil || o.holds(e)
}

// ShowSnapshot writes an aggregation if results are JSON.
func (o *Outputs) ShowSnapshot(snapshot *state.Snapshot) bool {
	if o.JSON != nil {
		o.JSON.Aggregation(snapshot)
	}
	return o.JSON != nil
}

// ShowMap writes a map if results are JSON.
func (o *Outputs) ShowMap(name string, rows []state.Row) bool {
	if o.JSON != nil {
		o.JSON.Map(name, rows)
	}
	return o.JSON != nil
}

// Requests gives flushes and scrapes.
func (o *Outputs) Requests() <-chan func() error { return o.requests }

// Finish completes the files once the session has run, and before it is closed.
// A run that never began leaves older files alone, unless the script meant to end so.
func (o *Outputs) Finish(failed bool) (err error) {
	if !o.begun && (failed || o.session.Signalled()) {
		return nil
	}
	o.finished = true
	end, losses := o.scene.Now(), o.scene.Losses()
	if o.JSON != nil {
		for _, loss := range losses {
			o.JSON.loss(loss)
		}
		_ = o.session.Output.Flush() // the results themselves would have failed too
	}
	for _, s := range o.streams {
		err = errors.Join(err, s.once(s.to.close(end, losses)))
	}
	if o.profiler != nil {
		err = errors.Join(err, o.draw(end))
	}
	return err
}

func (o *Outputs) draw(end int64) error {
	profiles, err := o.profiler.profiles(o.totals)
	for _, s := range o.saves {
		switch {
		case s.draw == nil:
		case err != nil && profiles == nil:
			s.failed = true
		default:
			if !slices.ContainsFunc(profiles, func(p *trace.Profile) bool { return len(p.Entries) > 0 }) {
				o.session.Log.Printf("gtr: %s has no stacks: they come from sample(), and from aggregations keyed by kstack() or ustack()", s.name)
			}
			err = errors.Join(err, s.once(s.draw(s.files[0], o.scene, end, profiles)))
		}
	}
	return err
}

// Close keeps the files that were finished, and lets go of all.
func (o *Outputs) Close() (err error) {
	if o.server != nil {
		o.server.Close()
	}
	saves := o.saves
	if o.results != nil {
		saves = append(saves, &save{files: []*outfile.File{o.results}})
	}
	for _, s := range saves {
		if o.finished && !s.failed {
			err = errors.Join(err, s.keep())
			for _, file := range s.files {
				err = errors.Join(err, file.Close())
			}
		}
		s.discard()
	}
	return err
}
