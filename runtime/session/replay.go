package session

import (
	"errors"
	"io"
	"slices"
	"time"
)

// A Recording is an earlier run's events and samples.
type Recording interface {
	// Next returns them in order, and then io.EOF.
	Next() (Event, error)
	// Interval returns when tracing began and ended.
	Interval() (start, end int64)
	// SetNow is told the time at which a timer runs.
	SetNow(time int64)
}

// Replay is Run with a recording in place of probes. Timers go by its clock.
func (s *Session) Replay(script func() error, recording Recording) (int, error) {
	main := &handler{run: script}
	if s.call(main); !main.retired {
		for i := 0; i < len(s.starts) && !s.brake.isPulled(); i++ {
			s.call(s.starts[i])
		}
		began := !s.brake.isPulled() && (s.Export == nil || s.succeeds(s.Export.Begin()))
		if began {
			s.phase = tracing
			s.play(recording)
		}
		s.finish(began)
	}
	status, err := s.conclude()
	if err == nil && s.status == nil && s.Signalled() {
		status = s.signalStatus()
	}
	return status, err
}

func (s *Session) play(recording Recording) {
	now, end := recording.Interval()
	due := map[*timer]time.Time{}
	// advance runs the timers that fall due up to a time.
	advance := func(until int64) {
		for len(s.timers) > 0 && !s.brake.isPulled() {
			for _, t := range s.timers {
				if _, known := due[t]; !known {
					due[t] = time.Unix(0, now).Add(t.delay)
				}
			}
			t := slices.MinFunc(s.timers, func(a, b *timer) int { return due[a].Compare(due[b]) })
			if due[t].After(time.Unix(0, until)) {
				break
			}
			now, due[t] = due[t].UnixNano(), due[t].Add(t.delay)
			recording.SetNow(now)
			if exited := s.call(&t.handler); exited || t.retired || !t.repeats {
				s.timers = slices.DeleteFunc(s.timers, func(other *timer) bool { return other == t })
				delete(due, t)
			}
		}
		now = max(now, until)
		recording.SetNow(now)
	}
	for !s.brake.isPulled() && !s.Output.hasFailed() {
		var err error
		s.event, err = recording.Next()
		if errors.Is(err, io.EOF) {
			advance(end)
			return
		}
		if s.succeeds(err) {
			if advance(s.event.Time()); !s.brake.isPulled() {
				s.deliverEvent(&s.event)
			}
		}
	}
}
