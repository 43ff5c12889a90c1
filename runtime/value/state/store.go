// Package state is the host's side of maps, shared records and aggregations.
//
// A state starts out on the host. When the first batch of probes that uses it is attached,
// its Shape (the types of its keys and values) becomes fixed, its contents move to BPF maps,
// and host code reads and writes those from then on. The package may import value, bpf/loader
// and cli/output. It returns rows and numbers, which the sinks format.
package state

import (
	"fmt"
	"sync"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/cli/output"
	"gtr/runtime/value"
)

// A Config is what a Store works with.
type Config struct {
	// Pool has the kernel's maps. It is nil if no probe will be attached.
	Pool  *loader.Pool
	Codec *value.Codec
	Log   *output.Log
	// Replay says that the run is a replay, in which every aggregation stays empty.
	Replay bool
	// ByContainer is as in object.Setting.
	ByContainer bool
}

// A Store is all the state of one run. Only the session's goroutine may use it, except
// through Totals.
type Store struct {
	config Config
	// captured has the states that probes have captured.
	captured map[*capture.State]*Decl
	stopped  bool
	// resetValues says that an aggregation was not empty when it was drained or cleared.
	resetValues bool
	// These serve to detect lost updates; see overwrite.go.
	reads       map[*Decl]*handlerReads
	overwritten map[*Decl]bool
	// recent has what the running handler has read for its lookups; see lookup.go.
	recent map[*Aggregation]*recentSnapshot

	// mutex is held to change what Totals read: the list of aggregations, their shapes,
	// and the generation of their maps.
	mutex        sync.Mutex
	aggregations []*Aggregation // in the order in which they were made
	totals       *Totals        // nil unless they are kept
}

// NewStore returns a Store that has no state yet.
func NewStore(config Config) *Store {
	return &Store{
		config: config, captured: map[*capture.State]*Decl{},
		reads: map[*Decl]*handlerReads{}, overwritten: map[*Decl]bool{}, recent: map[*Aggregation]*recentSnapshot{},
	}
}

// ProbesStopped tells the store that no program changes any map from now on.
func (s *Store) ProbesStopped() { s.stopped = true }

// Unread returns the aggregations that probes use and that host code has never read.
func (s *Store) Unread() []*Aggregation {
	var unread []*Aggregation
	for _, a := range s.aggregations {
		if !a.read && a.Decl.Shape != nil {
			unread = append(unread, a)
		}
	}
	return unread
}

// HasCounted reports whether probes have added to any aggregation, even one that has been reset since.
func (s *Store) HasCounted() (bool, error) {
	if s.resetValues {
		return true, nil
	}
	for _, a := range s.aggregations {
		if snapshot, err := a.contents(s.config.Codec); err != nil || !snapshot.isEmpty() {
			return err == nil, err
		}
	}
	return false, nil
}

// Describe names a state for a message.
func Describe(decl *Decl) string { return fmt.Sprintf("%s '%s'", decl.Kind, decl.Name) }

// encode returns the first of the ways to store v.
func (s *Store) encode(t *types.Type, v capture.Value) ([]byte, error) {
	all, err := s.config.Codec.Encodings(t, v)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}
