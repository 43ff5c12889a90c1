// Package state is the host's side of maps, shared records and aggregations.
//
// Each lives on the host until the first batch whose probes use it has been
// attached, which gives it a Shape, and in the kernel from then on.
package state

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// A Store is all the state of one run.
type Store struct {
	// OnReset, if it is set, is told what each drain or clear takes from an aggregation.
	OnReset func(*Snapshot)
	// OnOverwrite, if it is set, is told once of each state in which host code has wiped
	// out an update that a probe made after the same handler had read it.
	OnOverwrite func(*Decl)
	// OnUnusedRead, if it is set, is told at the first read of an aggregation that no probe uses.
	OnUnusedRead func(*Decl)
	// Style is that of the place where results are shown.
	Style Style

	pool  *loader.Pool
	codec *value.Codec

	captured     map[*capture.State]*Decl // the states that probes have captured
	aggregations []*Aggregation           // in the order in which they were made
	stopped      bool
	readings     map[*Decl]*reading
	overwritten  map[*Decl]bool
}

// NewStore returns a Store whose kernel maps are in pool.
func NewStore(pool *loader.Pool, codec *value.Codec) *Store {
	return &Store{captured: map[*capture.State]*Decl{}, pool: pool, codec: codec, readings: map[*Decl]*reading{}, overwritten: map[*Decl]bool{}}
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
func Describe(decl *Decl) string { return fmt.Sprintf("%s '%s'", decl.Kind, decl.Name) }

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
