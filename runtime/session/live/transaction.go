package live

// A Transaction lets the REPL undo what an entry has declared or detached, if the entry fails.
type Transaction struct {
	source *Source
	// These are the lengths of the source's lists at the start.
	probes, counters, objects int
	toDetach                  []*Probe
}

// Begin starts a transaction. Apply or Rollback must follow.
func (s *Source) Begin() *Transaction {
	s.Probes.transaction = &Transaction{source: s, probes: len(s.Probes.all), counters: len(s.Counters.all), objects: len(s.Objects.all)}
	return s.Probes.transaction
}

// Apply detaches the probes that were to be detached. It reports whether the transaction has
// added or detached anything.
func (t *Transaction) Apply() (changed bool) {
	s := t.source
	s.Probes.transaction = nil
	for _, probe := range t.toDetach {
		s.Probes.Detach(probe)
	}
	return len(t.toDetach) > 0 || len(s.Probes.all) > t.probes || len(s.Counters.all) > t.counters || len(s.Objects.all) > t.objects
}

// Rollback removes the new probes and counters, and detaches nothing.
func (t *Transaction) Rollback() {
	s := t.source
	s.Probes.transaction = nil
	// The new objects stay loaded, since host code may still refer to their maps, but they are never attached.
	s.Objects.attached = len(s.Objects.all)
	s.Counters.closeFrom(t.counters)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.Probes.all = s.Probes.all[:t.probes]
}
