package state

import (
	"testing"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/value"
)

func TestTotalsForgetOnlyTheKeysThatWereIdleLongest(t *testing.T) {
	decl := &Decl{State: &capture.State{Kind: capture.Stats}, Shape: &capture.Shape{Key: types.Integer()}}
	store := hostStore()
	totals := store.KeepTotals(func(*Decl) int { return 4 })
	const busy = capture.Int(-1)
	for turn := range int64(100) {
		one := func() *Tally { return &Tally{Decl: decl, Count: 1, Sum: turn + 1, Min: turn + 1, Max: turn + 1} }
		totals.remember(&Snapshot{Decl: decl, Rows: []Row{{Key: busy, Tally: one()}, {Key: capture.Int(turn), Tally: one()}}})
		if past := totals.drained[decl]; len(past) > 9 || past[value.Identity(capture.Int(turn))] == nil {
			t.Fatalf("in turn %d, the keys are %v", turn, past)
		}
	}
	if got := totals.drained[decl][value.Identity(busy)].Tally; got.Count != 100 || got.Sum != 5050 || got.Min != 1 || got.Max != 100 {
		t.Errorf("the busy key has %+v", got)
	}
}
