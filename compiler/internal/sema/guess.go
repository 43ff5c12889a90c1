package sema

import (
	"errors"
	"maps"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// guess finds a value type for a map that nothing has stored to yet. It tries a few candidates, and
// takes the first with which all probes compile. If none does, the earlier result stands.
func (b *batch) guess(state *capture.State, checked [][]Checked, err error) ([][]Checked, error) {
	before := b.shapes.save()
	b.budget.stepsLeft -= len(before) / valuesPerStep
	candidates := []types.Type{{Kind: types.Int, True: true, False: true}, types.Integer(), types.Text(hostStringRoom)}
	var firstErr error
	for _, candidate := range candidates {
		b.shapes.byState[state].Value, b.shapes.guessing = candidate, true
		b.shapes.noteChange(b.shapes.byState[state])
		guessed, guessErr := b.checkToFixedPoint()
		if b.shapes.guessing = false; guessErr == nil {
			return guessed, nil
		}
		if candidate.Is(types.Int) {
			firstErr = guessErr
		}
		b.shapes.restore(before)
	}
	if problem, ok := errors.AsType[*diag.Error](firstErr); ok && err == nil && b.shapes.byState[state].read {
		return nil, problem.WithNote(state.At, "nothing is stored in this map yet, so its values are taken to be integers; store one before the script ends")
	}
	return checked, err
}

// needsGuess reports whether a map has no value type: no probe stores to it, and host code
// has not stored to it yet.
func (set *shapeSet) needsGuess(state *capture.State) bool {
	s := set.byState[state]
	return state.Kind == capture.Map && !s.fixed && s.Value.IsEmpty()
}

func (set *shapeSet) save() map[*capture.State]shape {
	saved := map[*capture.State]shape{}
	for state, s := range set.byState {
		saved[state] = *s
	}
	return saved
}

// restore also forgets the states that were first used after saved was taken.
func (set *shapeSet) restore(saved map[*capture.State]shape) {
	for state, s := range saved {
		*set.byState[state] = s
	}
	set.states = set.states[:len(saved)]
	maps.DeleteFunc(set.byState, func(state *capture.State, _ *shape) bool { _, kept := saved[state]; return !kept })
	maps.DeleteFunc(set.inlines, func(_ inlineKey, state *capture.State) bool { return set.byState[state] == nil })
}
