package sink

import (
	"errors"
	"slices"

	"gtr/compiler/capture"
	"gtr/runtime/sink/perfetto"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/event"
)

// A Timeline is what a script saves through output.timeline(). Its slices go to the timeline
// files as they are, and to the stack formats as paths with their self times.
type Timeline struct {
	exporter *Exporter
	// profile is nil unless a stack format is saved.
	profile *trace.Profile
	// path is the stack of the slice that is being added to the profile, innermost first.
	path []*trace.Location
}

// NewTimeline returns nil if no file can hold a timeline. From then on, the timeline files have only what
// the script puts there.
func (x *Exporter) NewTimeline(name string) *Timeline {
	if !x.files.SaveSpans() && x.profiler == nil && len(x.timelines) == 0 {
		return nil
	}
	for _, s := range x.streams {
		if s.spans {
			s.spans, x.timelines = false, append(x.timelines, s)
		}
	}
	x.recorders = slices.DeleteFunc(x.recorders, func(s *save) bool { return s.writer.timeline != nil })
	t := &Timeline{exporter: x}
	if x.profiler != nil {
		t.profile = &trace.Profile{Name: name, Measures: []trace.Measure{{Name: name, Unit: "nanoseconds"}}}
		x.profiler.timelines = append(x.profiler.timelines, t.profile)
	}
	return t
}

// File returns the name of the first timeline file, or "" if only stack formats are saved.
func (t *Timeline) File() string {
	if files := t.exporter.timelines; len(files) > 0 {
		return files[0].name
	}
	return ""
}

// AddSlice saves a slice with all that is nested in it.
func (t *Timeline) AddSlice(on trace.Track, slice *trace.Slice) error {
	if t.profile != nil {
		var labels []trace.Label
		if on.Thread != nil && on.Thread.Comm != "" {
			labels = append(labels, trace.Label{Name: "comm", Value: on.Thread.Comm})
		}
		if on.Name != "" {
			labels = append(labels, trace.Label{Name: "track", Value: on.Name})
		}
		t.addToProfile(labels, slice)
	}
	return t.exporter.toTimelines(func(w *perfetto.Writer) error { return w.WriteSlice(on, slice) })
}

func (t *Timeline) addToProfile(labels []trace.Label, slice *trace.Slice) {
	t.path = slices.Insert(t.path, 0, t.exporter.profiler.named(slice.Name, slice.Kernel))
	self := slice.End - slice.Start
	for i := range slice.Children {
		child := &slice.Children[i]
		self -= child.End - child.Start
		t.addToProfile(labels, child)
	}
	if self > 0 {
		t.profile.Add(labels, t.path, self)
	}
	t.path = slices.Delete(t.path, 0, 1)
}

// SaveSwitches saves each record of an event as a context switch.
func (t *Timeline) SaveSwitches(topic *capture.Event) { t.exporter.scheduler.bind(topic, switchReader) }

// SaveWakeups saves each record of an event as a wake-up.
func (t *Timeline) SaveWakeups(topic *capture.Event) { t.exporter.scheduler.bind(topic, wakeupReader) }

func (x *Exporter) toTimelines(write func(*perfetto.Writer) error) (err error) {
	for _, s := range x.timelines {
		if !s.failed {
			if failure := write(s.writer.timeline); failure != nil {
				err = errors.Join(err, s.firstError(failure))
			}
		}
	}
	return err
}

// writeSchedulerEvent does nothing for an event that is neither a switch nor a wake-up.
func (x *Exporter) writeSchedulerEvent(e *event.Event) error {
	write, err := x.scheduler.writerOf(e.Schema)
	if write == nil {
		return err
	}
	return x.toTimelines(func(w *perfetto.Writer) error { return write(w, e) })
}
