package sink

import (
	"errors"
	"math"
	"slices"

	"gtr/compiler/object"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/sink/recording"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// A Run is what an Exporter needs to know of the run, which may be a recorded one.
type Run struct {
	Info    trace.Run
	Machine recording.Machine
	// TargetPID is the traced process, or 0.
	TargetPID int
	// TargetName is its name if it was running before the run, and otherwise "".
	TargetName string
	Store      *state.Store
	Log        *output.Log
	Now        func() int64
	// Losses must be safe for concurrent use.
	Losses func() loss.List
}

// An Exporter writes a run's events and profiles to Files. It implements session.Exporter.
type Exporter struct {
	files *Files
	run   Run
	// streams has the saves that take events as they come. The others are profiles, written at the end.
	streams []*save
	// Each of those is either among the recorders, which get a record for each event, or among the
	// timelines, which a script fills.
	recorders, timelines []*save
	scheduler            schedulerEvents
	flattener            *flattener
	profiler             *profiler // nil unless a profile is saved
	totals               *state.Totals
	begun                bool
}

// NewExporter returns the exporter for a run that has not started yet.
func NewExporter(files *Files, run Run) *Exporter {
	locator := newLocator(run.Machine)
	x := &Exporter{files: files, run: run, flattener: newFlattener(locator)}
	for _, save := range files.saves {
		if save.newWriter == nil {
			x.profiler = &profiler{locator: locator, index: map[string]*siteProfile{}}
		} else {
			save.writer, x.streams = save.newWriter(save.files, run), append(x.streams, save)
		}
	}
	x.recorders = slices.Clone(x.streams)
	x.totals = run.Store.KeepTotals(x.keysToKeep)
	return x
}

// keysToKeep says how many of the keys that host code has drained must be remembered.
func (x *Exporter) keysToKeep(decl *state.Decl) int {
	switch {
	case x.profiler != nil && isKeyedByStack(decl):
		return math.MaxInt
	case x.files.metrics != nil:
		return decl.Capacity
	}
	return 0
}

// Begin starts the files that grow during the run, which empties older ones of the same
// names, and starts to answer scrapes.
func (x *Exporter) Begin() (err error) {
	if x.begun = true; x.files.results != nil {
		err = x.files.results.Keep()
	}
	for _, s := range x.streams {
		if s.writer.begin != nil {
			s.writer.begin(x.run.Now(), x.run.TargetPID)
		}
		err = errors.Join(err, s.firstError(s.writer.flush()))
		if !s.failed {
			err = errors.Join(err, s.firstError(s.keep()))
		}
	}
	if server := x.files.metrics; server != nil {
		server.serve(newGatherer(x.run, x.totals))
		x.run.Log.Notice("serving metrics at http://%v/metrics", server.Address)
	}
	return err
}

// Takes reports whether any file holds the events of a schema.
func (x *Exporter) Takes(schema *event.Schema) bool {
	return schema.Foreign == nil && (x.flattens(schema) || x.scheduler.has(schema))
}

func (x *Exporter) flattens(schema *event.Schema) bool {
	return len(x.recorders) > 0 || x.profiler != nil && schema.Kind == object.SampleRecord
}

// Write saves an event, a span or a sample.
func (x *Exporter) Write(e *event.Event) (err error) {
	if err = x.writeSchedulerEvent(e); !x.flattens(e.Schema) {
		return err
	}
	flat := x.flattener.flatten(e)
	if flat.Type.Kind == trace.Sample && x.profiler != nil {
		x.profiler.addSample(flat)
	}
	for _, s := range x.recorders {
		if !s.failed && (s.spans || flat.Type.Kind != trace.Span) {
			s.hasRecords = true
			if failure := s.writer.write(e, flat); failure != nil {
				err = errors.Join(err, s.firstError(failure))
			}
		}
	}
	return err
}

// Flush writes out what the formats have buffered.
func (x *Exporter) Flush() (err error) {
	for _, s := range x.streams {
		err = errors.Join(err, s.firstError(s.writer.flush()))
	}
	return err
}

// Finish completes the files. It must come after the session's run, and before the source is
// closed. If an error, a failing exit or a signal has aborted the run before it began, older files stay as they were.
func (x *Exporter) Finish(aborted bool) (err error) {
	if x.files.metrics != nil {
		x.files.metrics.stopServing()
	}
	if !x.begun && aborted {
		return nil
	}
	x.files.finished = true
	end, losses := x.run.Now(), x.run.Losses()
	for _, s := range x.streams {
		err = errors.Join(err, s.firstError(s.writer.close(end, losses)))
	}
	x.warnOfUnsavedStacks()
	if x.profiler != nil {
		err = errors.Join(err, x.writeProfiles(end))
	}
	return err
}

// warnOfUnsavedStacks names the files that are empty because the script's stacks are all in aggregations.
func (x *Exporter) warnOfUnsavedStacks() {
	if !slices.ContainsFunc(x.totals.Aggregations(), func(a *state.Aggregation) bool { return isKeyedByStack(a.Decl) }) {
		return
	}
	for _, s := range x.recorders {
		if !s.hasRecords && !s.failed {
			x.run.Log.Printf("gtr: %s is empty: it takes events and samples, and an aggregation's stacks go only to .svg, .folded and .pprof", s.name)
		}
	}
}

func (x *Exporter) writeProfiles(end int64) error {
	profiles, err := x.profiler.profiles(x.totals)
	for _, s := range x.files.saves {
		switch {
		case s.writeProfiles == nil:
		case err != nil && profiles == nil:
			s.failed = true
		default:
			if !slices.ContainsFunc(profiles, func(p *trace.Profile) bool { return len(p.Entries) > 0 }) {
				x.run.Log.Printf("gtr: %s has no stacks: they come from sample(), and from aggregations keyed by kstack() or ustack()", s.name)
			}
			err = errors.Join(err, s.firstError(s.writeProfiles(s.files[0], x.run, end, profiles)))
		}
	}
	return err
}
