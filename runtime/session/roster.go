package session

import (
	"slices"
	"sync"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
)

// A roster lists a run's probes. Only the session's goroutine changes it, with
// the mutex held, so that the watch on their cost can read it.
type roster struct {
	mutex   sync.Mutex
	members []*Member
	// leaving has the members that the running entry has asked to detach.
	leaving []*Member
	inEntry bool
}

// A Member is a probe that the script has declared.
type Member struct {
	*capture.Probe
	Number int // from 1

	batch    *batch // nil until it is attached
	index    int    // in the batch
	detached bool
}

// IsOn reports whether the probe is attached.
func (m *Member) IsOn() bool { return m.batch != nil && !m.detached }

func (r *roster) member(probe *capture.Probe) *Member {
	for _, m := range slices.Backward(r.members) {
		if m.Probe == probe {
			return m
		}
	}
	r.members = append(r.members, &Member{Probe: probe, Number: len(r.members) + 1})
	return r.members[len(r.members)-1]
}

// enrol takes note of a batch that has just been attached.
func (r *roster) enrol(b *batch, probes []Probe) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for i, probe := range probes {
		m := r.member(probe.Probe)
		m.batch, m.index = b, i
	}
}

// MemberOf returns the member for a probe that has been added.
func (s *Session) MemberOf(probe *capture.Probe) *Member {
	s.roster.mutex.Lock()
	defer s.roster.mutex.Unlock()
	return s.roster.member(probe)
}

// Members returns the probes in the order of their declaration.
func (s *Session) Members() []*Member { return slices.Clone(s.roster.members) }

// Detach turns a probe off for good: at once, or in an entry, when that has
// succeeded. What the probe has counted stays.
func (s *Session) Detach(m *Member) {
	switch {
	case m.batch == nil:
		s.pending = slices.DeleteFunc(s.pending, func(p Probe) bool { return p.Probe == m.Probe })
	case s.roster.inEntry:
		s.roster.leaving = append(s.roster.leaving, m)
	case !m.detached:
		m.detached = true
		m.batch.status.At(object.SwitchOffset(m.index)).Store(0)
		if s.phase != ending {
			s.dropIdleLinks(m.batch)
		}
	}
}

// dropIdleLinks stops the kernel from running programs whose probes are all off.
func (s *Session) dropIdleLinks(b *batch) {
	wanted := map[*target.Site]bool{}
	for _, m := range s.roster.members {
		if m.batch == b && m.IsOn() {
			for _, site := range m.Sites {
				wanted[entryOf(site)] = true
			}
		}
	}
	isWanted := func(point object.Point) bool { return wanted[entryOf(point.Site)] }
	idle := &batch{}
	b.links = slices.DeleteFunc(b.links, func(l link) bool {
		if l.sampler != nil && !slices.ContainsFunc(l.program.Points, isWanted) {
			l.close(nil) // it stays listed, for what it has lost
		}
		isIdle := l.raw != nil && len(wanted) == 0 || l.sites != nil && !slices.ContainsFunc(l.program.Points, isWanted)
		if isIdle {
			idle.links = append(idle.links, l)
		}
		if isIdle && l.sites != nil && !l.paired {
			b.missedBefore += int64(l.sites.Missed())
		}
		return isIdle
	})
	s.detach(idle)
}
