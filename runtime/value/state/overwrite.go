package state

// When host code reads a value and then stores or clears it, any update that a probe made
// in between is lost. The kernel has no atomic read-and-write for maps, so the store
// remembers what each handler has read, and reports a write that replaces something else.

import (
	"gtr/compiler/capture"
	"gtr/runtime/value"
)

// handlerReads is what the running handler has read of one state.
type handlerReads struct {
	full  bool // it has read every key
	rows  []Row
	index map[string]capture.Value // of rows, by value.Identity; made when first needed
}

// StartHandler forgets what host code has read. If an earlier handler did the read, the
// script cannot expect the value to be the same, so a write is meant to replace it.
func (s *Store) StartHandler() {
	clear(s.reads)
	clear(s.recent)
}

func (s *Store) watches(decl *Decl) bool {
	return decl.Shape != nil && !s.stopped && !s.overwritten[decl]
}

func (s *Store) noteAll(decl *Decl, rows []Row) {
	if s.watches(decl) {
		s.reads[decl] = &handlerReads{full: true, rows: rows}
	}
}

// noteOne remembers a key's value as host code has last read it.
func (s *Store) noteOne(decl *Decl, key, v capture.Value) {
	if !s.watches(decl) {
		return
	}
	// Most handlers read a few keys and write none, so the index is not worth making for them.
	const few = 8
	switch r := s.reads[decl]; {
	case r == nil:
		s.reads[decl] = &handlerReads{rows: []Row{{Key: key, Value: v}}}
	case r.index == nil && !r.full && len(r.rows) < few:
		r.rows = append(r.rows, Row{Key: key, Value: v})
	default:
		r.values()[value.Identity(key)] = v
	}
}

func (r *handlerReads) values() map[string]capture.Value {
	if r.index == nil {
		r.index = make(map[string]capture.Value, len(r.rows))
		for _, row := range r.rows {
			r.index[value.Identity(row.Key)] = row.Value
		}
	}
	return r.index
}

// checkOne is called before v is written. If the handler has read the key, it compares
// what was read with the current value.
func (s *Store) checkOne(decl *Decl, key, v capture.Value, current func() capture.Value) {
	r := s.reads[decl]
	if r == nil || !s.watches(decl) {
		return
	}
	if read, was := r.values()[value.Identity(key)]; was {
		s.reportIf(decl, value.Identity(read) != value.Identity(current()))
		r.index[value.Identity(key)] = v
	}
}

// takeFullRead returns and forgets what the handler has read of a state that is about
// to be cleared. It returns nil unless the handler has read every key.
func (s *Store) takeFullRead(decl *Decl) *handlerReads {
	r := s.reads[decl]
	if delete(s.reads, decl); r == nil || !r.full || !s.watches(decl) {
		return nil
	}
	return r
}

func (s *Store) reportIf(decl *Decl, changed bool) {
	if !changed || s.overwritten[decl] {
		return
	}
	s.overwritten[decl] = true
	hint := "let only one side write each key or field; to count and reset, use an aggregation and drain()"
	if decl.Kind.IsAggregation() {
		hint = "drain() reads and resets in one step, and loses nothing: print(drain(a))"
	}
	s.config.Log.Printf("gtr: %v: updates were lost: probes changed '%s' between host code's read and its write\nhint: %s", decl.At, decl.Name, hint)
}

// totalOf adds up the counts and the sums. Any update that matters changes one of the two.
func totalOf(rows []Row) (total [2]int64) {
	for _, row := range rows {
		total[0], total[1] = total[0]+row.Tally.Count, total[1]+row.Tally.Sum
	}
	return total
}
