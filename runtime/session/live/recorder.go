package live

import (
	"fmt"
	"slices"
	"time"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/ring"
)

// A recorder is a flight recorder that probes write to.
type recorder struct {
	*ring.Recorder
	event *capture.Event
}

// checkRecorders refuses a batch whose events do not fit the slots that an earlier batch has made.
func (r *resources) checkRecorders(obj *object.Object) error {
	for _, spec := range obj.Maps {
		if old := r.pool.ByEvent(object.RecorderSlots, spec.Event); spec.Role == object.RecorderSlots && old != nil && spec.ValueSize > old.Spec.ValueSize {
			emit := obj.Records[slices.IndexFunc(obj.Records, func(record *object.Record) bool { return record.Event == spec.Event })]
			return diag.Errorf(emit.At, "the recorder '%s' has room for %d bytes in each event, and this one may take %d", spec.Event.Name, old.Spec.ValueSize, spec.ValueSize).
				WithHint("the first probes that emit to a recorder fix that size; use another recorder")
		}
	}
	return nil
}

// addRecorders starts the recorders that a batch is the first to use.
func (q *queue) addRecorders(obj *object.Object) {
	for _, spec := range obj.Maps {
		if spec.Role != object.RecorderSlots || slices.ContainsFunc(q.recorders, func(r recorder) bool { return r.event == spec.Event }) {
			continue
		}
		event, slots := spec.Event, q.pool.ByEvent(object.RecorderSlots, spec.Event)
		r := &ring.Recorder{
			Head: q.pool.ByEvent(object.RecorderHead, event).Words(), Slots: slots.Words(), SlotSize: slots.Spec.ValueSize,
			Window: time.Duration(event.Recorder.Window),
		}
		q.collector.Load().AddRecorder(event.Recorder.Number, r)
		q.mutex.Lock()
		q.recorders = append(q.recorders, recorder{r, event})
		q.mutex.Unlock()
	}
}

func (q *queue) flush(wanted func(*capture.Event) bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, r := range q.recorders {
		if wanted(r.event) {
			q.collector.Load().Flush(r.Recorder)
		}
	}
}

// Flush has a recorder's events delivered. That works after Quiesce too, and the Backlog then has them.
func (s *Source) Flush(event *capture.Event) {
	s.queue.flush(func(other *capture.Event) bool { return other == event })
	s.queue.catchUp()
}

// FlushAll has the events of all recorders delivered. It may be called from any goroutine.
func (s *Source) FlushAll() { s.queue.flush(func(*capture.Event) bool { return true }) }

func (q *queue) addRecorderLosses(losses *loss.List) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, r := range q.recorders {
		losses.Add(object.Counter{
			Cause:  object.Events,
			What:   fmt.Sprintf("the recorder '%s' was flushed again before gtr had read the last flush, and overwrote them", r.event.Name),
			Remedy: "flush less often, or make the recorder larger",
		}, r.Overwritten())
	}
}

// reportRecorders tells of the recorders that were never flushed, or had too little room for their time.
func (q *queue) reportRecorders() {
	for _, r := range q.recorders {
		if r.NeverFlushed() {
			q.Log.Notice("the recorder '%s' was never flushed, so its events are dropped; its flush() or SIGUSR1 delivers them", r.event.Name)
		}
		if short := r.Shortfall(); short > 0 {
			q.Log.Printf("gtr: the recorder '%s' had room for only the last %v of %v", r.event.Name, (r.Window - short).Round(time.Microsecond), r.Window)
			q.Log.Printf(`hint: give it more, as in {last = "%v", size = "256M"}`, r.Window)
		}
	}
}
