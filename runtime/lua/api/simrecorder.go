package api

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/value/event"
)

// record adds an event to its recorder, in place of the oldest if that is full.
func (s *Simulation) record(e *event.Event) {
	topic := e.Schema.Event
	room := topic.Recorder.Room(object.SlotRecord + len(e.Record))
	events := append(s.recorded[topic], e)
	s.recorded[topic] = events[max(len(events)-room, 0):]
}

func (s *Simulation) flush(topic *capture.Event) {
	window := topic.Recorder.Window
	tooOld := func(e *event.Event) bool { return window != 0 && e.Time() < s.source.now-window }
	s.source.queue = append(s.source.queue, slices.DeleteFunc(s.recorded[topic], tooOld)...)
	delete(s.recorded, topic)
}
