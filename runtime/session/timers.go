package session

import (
	"slices"
	"time"
)

type timer struct {
	handler
	delay   time.Duration
	repeats bool
	due     time.Time // zero until tracing has begun
}

// Every has run called at each interval, and for the last part of one.
func (s *Session) Every(interval time.Duration, run func() error) { s.addTimer(interval, true, run) }

// After has run called once, unless the run ends first.
func (s *Session) After(delay time.Duration, run func() error) { s.addTimer(delay, false, run) }

func (s *Session) addTimer(delay time.Duration, repeats bool, run func() error) {
	t := &timer{handler: handler{run: run}, delay: delay, repeats: repeats}
	if s.phase == tracing {
		t.due = time.Now().Add(delay)
	}
	s.timers = append(s.timers, t)
}

func (s *Session) nextTimer() *timer {
	if len(s.timers) == 0 {
		return nil
	}
	return slices.MinFunc(s.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
}

// fireTimer runs the next timer if it is due, and reports whether it was.
func (s *Session) fireTimer() bool {
	t := s.nextTimer()
	if t == nil || time.Until(t.due) > 0 || s.brake.isPulled() {
		return false
	}
	if exited := s.call(&t.handler); exited || t.retired || !t.repeats {
		s.timers = slices.DeleteFunc(s.timers, func(other *timer) bool { return other == t })
		return true
	}
	// Turns that a slow handler made it miss are not made up for.
	t.due = t.due.Add(time.Since(t.due).Truncate(t.delay) + t.delay)
	return true
}
