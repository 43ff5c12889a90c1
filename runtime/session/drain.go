package session

import (
	"fmt"
	"syscall"
	"time"

	"gtr/runtime/value/event"
)

const (
	// progressDelay is how long the delivery of the backlog takes before the user is told of it.
	progressDelay = 500 * time.Millisecond
	// unreadLimit is how long the delivery goes on once nobody reads the results, unless events
	// are saved too. Handlers may have other effects, but the shell that waits for gtr matters more.
	unreadLimit = 500 * time.Millisecond
	// savingLimit is how long a backlog that has been given up is still saved.
	savingLimit = 3 * time.Second
)

// drain delivers the events that still wait when the probes are off. The timers that became due
// before the end of the run take their turns among them. Probes on self:end come after all of those,
// so that they see what the handlers have done to maps.
func (s *Session) drain() {
	s.succeeds(s.config.Source.Quiesce())
	s.deliverBacklog()
	s.succeeds(s.config.Source.FireLast())
	s.deliverBacklog()
}

func (s *Session) deliverBacklog() {
	if s.backlog == nil {
		return
	}
	progress := drainProgress{session: s, next: time.Now().Add(progressDelay)}
	defer s.config.Log.SetStatus("")
	for unread := false; !s.shutdown.dropBacklog.Load(); progress.show() {
		due := s.Handlers.nextDue()
		if due >= s.endsAt || s.exited || s.failures != nil {
			due = Never
		}
		if due <= s.backlog.Reached() {
			s.runTimer(s.Handlers.nextTimer())
		} else if s.backlog.Len() == 0 {
			return
		} else if _, err := s.read(due); !s.succeeds(err) {
			break
		}
		select {
		case <-s.dispatcher.flushDue:
			s.dispatcher.flushExporter()
		case <-s.config.Results.Failed():
			if !unread && !s.dispatcher.exports {
				unread = true
				time.AfterFunc(unreadLimit, s.shutdown.drop)
			}
		default:
		}
	}
	s.saveBacklog()
	s.undelivered.Add(s.backlog.Drop())
}

// saveBacklog saves the events that no handler will get. That is quick unless the disk is slow.
func (s *Session) saveBacklog() {
	giveUp := time.Now().Add(savingLimit)
	save := func(e *event.Event) bool {
		s.dispatcher.save(e)
		return s.failures == nil
	}
	for s.dispatcher.exports && s.failures == nil && s.backlog.Len() > 0 && time.Now().Before(giveUp) {
		if _, err := s.config.Source.Read(Never, save); !s.succeeds(err) {
			return
		}
	}
}

// A drainProgress tells the user why gtr has not ended yet, and how to end it.
type drainProgress struct {
	session *Session
	next    time.Time
	noticed bool
}

func (p *drainProgress) show() {
	s, now := p.session, time.Now()
	if now.Before(p.next) || s.backlog.Len() == 0 {
		return
	}
	p.next = now.Add(signalTick)
	times := "twice"
	if s.Signalled() {
		times = "again"
	}
	text := fmt.Sprintf("%d events are still to be handled; Ctrl-C %s counts them as lost", s.backlog.Len(), times)
	if s.Signalled() && s.shutdown.receivedSignal() != syscall.SIGINT {
		text = fmt.Sprintf("%d events are still to be handled; those left %v after the signal count as lost", s.backlog.Len(), unattendedLimit)
	}
	if log := s.config.Log; log.Terminal {
		log.SetStatus(text)
	} else if s.Signalled() && !p.noticed {
		p.noticed = true
		log.Notice("%s", text)
	}
}
