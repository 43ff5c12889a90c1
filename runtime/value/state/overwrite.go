package state

// Host code that reads a value and then stores or clears it wipes out what probes did in
// between. The kernel has no atomic form of that, so the store watches for it to happen.

import (
	"gtr/compiler/capture"
	"gtr/runtime/value"
)

// A reading is what the running handler has read of one state.
type reading struct {
	whole bool // it has read every key
	rows  []Row
	index map[string]capture.Value // of rows, by datum.Identity, once needed
}

// StartHandler forgets what host code has read. A write that follows the read of an
// earlier handler is meant to replace whatever is there.
func (s *Store) StartHandler() { clear(s.readings) }

func (s *Store) watches(decl *Decl) bool {
	return s.OnOverwrite != nil && decl.Shape != nil && !s.stopped && !s.overwritten[decl]
}

func (s *Store) noteAll(decl *Decl, rows []Row) {
	if s.watches(decl) {
		s.readings[decl] = &reading{whole: true, rows: rows}
	}
}

// noteOne remembers a key's value as host code has last read it.
func (s *Store) noteOne(decl *Decl, key, v capture.Value) {
	if !s.watches(decl) {
		return
	}
	// Most handlers read a few keys and write none, and are spared the index.
	const few = 8
	switch r := s.readings[decl]; {
	case r == nil:
		s.readings[decl] = &reading{rows: []Row{{Key: key, Value: v}}}
	case r.index == nil && !r.whole && len(r.rows) < few:
		r.rows = append(r.rows, Row{Key: key, Value: v})
	default:
		r.values()[value.Identity(key)] = v
	}
}

func (r *reading) values() map[string]capture.Value {
	if r.index == nil {
		r.index = make(map[string]capture.Value, len(r.rows))
		for _, row := range r.rows {
			r.index[value.Identity(row.Key)] = row.Value
		}
	}
	return r.index
}

// checkOne comes before a write. It calls current only if the handler has read the key.
func (s *Store) checkOne(decl *Decl, key, v capture.Value, current func() capture.Value) {
	r := s.readings[decl]
	if r == nil || !s.watches(decl) {
		return
	}
	if read, was := r.values()[value.Identity(key)]; was {
		s.reportIf(decl, value.Identity(read) != value.Identity(current()))
		r.index[value.Identity(key)] = v
	}
}

// takeWhole returns and forgets the handler's reading of a state that is about to be
// emptied. It is nil unless that was of every key.
func (s *Store) takeWhole(decl *Decl) *reading {
	r := s.readings[decl]
	if delete(s.readings, decl); r == nil || !r.whole || !s.watches(decl) {
		return nil
	}
	return r
}

func (s *Store) reportIf(decl *Decl, changed bool) {
	if changed && !s.overwritten[decl] {
		s.overwritten[decl] = true
		s.OnOverwrite(decl)
	}
}

// totalOf returns two numbers of which any update that matters changes one.
func totalOf(rows []Row) (total [2]int64) {
	for _, row := range rows {
		total[0], total[1] = total[0]+row.Tally.Count, total[1]+row.Tally.Sum
	}
	return total
}
