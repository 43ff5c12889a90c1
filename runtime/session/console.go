package session

import (
	"cmp"
	"errors"
	"maps"

	"gtr/compiler/capture"
	"gtr/runtime/site"
)

// A Console is where a person, or a pipe, gives the session more to do while it traces.
type Console interface {
	// Requests gives work to do between handlers. An error from it ends the run.
	Requests() <-chan func() error
	// HandlerFailed is told of an error in a handler, which is not called again.
	HandlerFailed(error)
	// Close is called when no more requests will be taken, before the results are shown.
	Close()
}

// Interact is Run with the Console in place of a script. The console starts the
// command, and the run outlasts it, so that its results can be looked into.
func (s *Session) Interact() (int, error) {
	began := s.Export == nil || s.succeeds(s.Export.Begin())
	if began {
		s.phase = tracing
		go s.awaitEnd(nil)
		s.loop()
	}
	s.Console.Close()
	s.finish(began)
	return s.conclude()
}

// End ends tracing. It may be called from any goroutine.
func (s *Session) End() { s.brake.pull() }

// StartCommand lets the command run, in scope for probes to come too.
func (s *Session) StartCommand() error {
	s.scopeErr = s.startScope()
	return s.release()
}

// Enter runs a console's entry and commits its probes, and reports whether it has
// added or detached any probe or handler. If either step fails, it has not.
func (s *Session) Enter(entry func() error) (changed bool, err error) {
	before := s.mark()
	s.roster.inEntry = true
	s.brake.setRunning(&handler{})
	err = entry()
	s.brake.setRunning(nil)
	if err == nil && s.hasUncommitted() && !s.brake.isPulled() {
		err = s.commit()
	}
	leaving := s.roster.leaving
	s.pending, s.roster.leaving, s.roster.inEntry = nil, nil, false
	switch {
	case errors.Is(err, ErrExit), errors.Is(err, site.ErrStopped):
		return false, ErrExit
	case err != nil:
		s.cutBack(before)
		return false, err
	}
	for _, m := range leaving {
		s.Detach(m)
	}
	changed = len(leaving) > 0 || s.mark().size() > before.size()
	// An on_start is due now, and must run before the command does.
	for range s.timers {
		s.fireTimer()
	}
	return changed, nil
}

// Look runs host code that is only to look: what it declares or detaches is undone.
func (s *Session) Look(look func() error) error {
	looked := errors.New("looked")
	_, err := s.Enter(func() error { return cmp.Or(look(), looked) })
	if errors.Is(err, looked) {
		return nil
	}
	return err
}

// A mark is how far the session's lists of what has been declared reach.
type mark struct {
	timers, exits, members, counters, objects int
	feedListeners                             map[*feed][]*listener
	listeners                                 map[*capture.Event][]*listener
	sampleListeners                           map[*capture.Sample][]*listener
}

func (s *Session) mark() mark {
	feedListeners := map[*feed][]*listener{}
	for _, f := range s.feeds {
		feedListeners[f] = f.listeners
	}
	return mark{
		objects: len(s.objects), feedListeners: feedListeners,
		timers: len(s.timers), exits: len(s.exits), members: len(s.roster.members), counters: len(s.counters),
		listeners: maps.Clone(s.listeners), sampleListeners: maps.Clone(s.sampleListeners),
	}
}

// size leaves out the listeners of samples, each of which comes with a member.
func (m mark) size() int {
	size := m.timers + m.exits + m.members + m.counters + m.objects
	for _, listeners := range m.feedListeners {
		size += len(listeners)
	}
	for _, listeners := range m.listeners {
		size += len(listeners)
	}
	return size
}

func (s *Session) cutBack(to mark) {
	s.timers, s.exits = s.timers[:to.timers], s.exits[:to.exits]
	s.listeners, s.sampleListeners = to.listeners, to.sampleListeners
	for _, f := range s.feeds {
		f.listeners = to.feedListeners[f]
	}
	s.attachedObjects = len(s.objects) // the new ones stay loaded, and are never attached
	for _, c := range s.counters[to.counters:] {
		c.close()
	}
	s.counters, s.counting = s.counters[:to.counters], min(s.counting, to.counters)
	s.roster.mutex.Lock()
	defer s.roster.mutex.Unlock()
	s.roster.members = s.roster.members[:to.members]
}
