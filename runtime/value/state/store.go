// Package state is the host's side of maps, shared records and aggregations.
//
// Each lives on the host until the first batch whose probes use it has been
// attached, which gives it a Shape, and in the kernel from then on.
package state

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// A Store is all the state of one run.
type Store struct {
	// OnReset, if it is set, is told what each drain or clear takes from an aggregation.
	OnReset func(*Snapshot)
	// OnOverwrite, if it is set, is told once of each state in which host code has wiped
	// out an update that a probe made after the same handler had read it.
	OnOverwrite func(*capture.State)
	// OnUnusedRead, if it is set, is told at the first read of an aggregation that no probe uses.
	OnUnusedRead func(*capture.State)
	// Style is that of the place where results are shown.
	Style Style

	pool  *loader.Pool
	codec *value.Codec

	aggregations []*Aggregation // in the order in which they were made
	stopped      bool
	readings     map[*capture.State]*reading
	overwritten  map[*capture.State]bool
}

// NewStore returns a Store whose kernel maps are in pool.
func NewStore(pool *loader.Pool, codec *value.Codec) *Store {
	return &Store{pool: pool, codec: codec, readings: map[*capture.State]*reading{}, overwritten: map[*capture.State]bool{}}
}

// Upload copies what the host has stored into a state's new map.
func (s *Store) Upload(decl *capture.State, shape *capture.Shape) error {
	kernel := s.pool.Tiers(object.StateMap, decl)
	for _, entry := range decl.Contents {
		var err error
		if decl.Kind == capture.Shared {
			key, _ := capture.FieldKey(entry.Key)
			err = s.writeField(s.pool.ByState(decl), &shape.Value, key, entry.Value)
		} else {
			err = s.put(kernel, shape, entry.Key, entry.Value)
		}
		if err != nil {
			return diag.Errorf(decl.At, "%s holds what its probes cannot: %v", Describe(decl), err)
		}
	}
	return nil
}

// ProbesStopped tells the store that no program changes any map from now on.
func (s *Store) ProbesStopped() { s.stopped = true }

// Unread returns the aggregations that probes use and that host code never read.
func (s *Store) Unread() []*Aggregation {
	var unread []*Aggregation
	for _, a := range s.aggregations {
		if !a.read && a.Decl.Shape != nil {
			unread = append(unread, a)
		}
	}
	return unread
}

// Describe names a state for a message.
func Describe(decl *capture.State) string { return fmt.Sprintf("%s '%s'", decl.Kind, decl.Name) }

func (s *Store) decode(t *types.Type, memory []byte) capture.Value {
	return s.codec.Decode(types.Datum{Type: t, Memory: memory})
}

// encode returns the first way to store v.
func (s *Store) encode(t *types.Type, v capture.Value) ([]byte, error) {
	all, err := s.codec.Encodings(t, v)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}
