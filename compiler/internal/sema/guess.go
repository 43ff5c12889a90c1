package sema

import (
	"errors"
	"maps"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// needsGuess reports whether only host code will ever store to a map, and has not yet.
func (b *batch) needsGuess(state *capture.State) bool {
	return state.Kind == capture.Map && !b.shapes[state].fixed && b.shapes[state].Value.IsEmpty()
}

// guess gives a map's values the first type with which the probes are right.
func (b *batch) guess(state *capture.State, checked [][]Checked, err error) ([][]Checked, error) {
	before := b.saveShapes()
	b.stepsLeft -= len(before) / valuesPerStep
	candidates := []types.Type{{Kind: types.Int, True: true, False: true}, types.Integer(), types.Text(hostStringRoom)}
	var firstErr error
	for _, candidate := range candidates {
		b.shapes[state].Value, b.guessing = candidate, true
		b.noteChange(b.shapes[state])
		guessed, guessErr := b.settle()
		if b.guessing = false; guessErr == nil {
			return guessed, nil
		}
		if candidate.Is(types.Int) {
			firstErr = guessErr
		}
		b.restoreShapes(before)
	}
	if problem, ok := errors.AsType[*diag.Error](firstErr); ok && err == nil && b.shapes[state].read {
		return nil, problem.WithNote(state.At, "nothing is stored in this map yet, so its values are taken to be integers; store one before the script ends")
	}
	return checked, err
}

// refuteGuess refuses a comparison of two kinds, if one of them was only guessed.
func (c *checker) refuteGuess(at diag.Span) {
	if c.guessing {
		c.fail(at, "", "values of different kinds are never equal")
	}
}

func (b *batch) saveShapes() map[*capture.State]shape {
	saved := map[*capture.State]shape{}
	for state, s := range b.shapes {
		saved[state] = *s
	}
	return saved
}

func (b *batch) restoreShapes(saved map[*capture.State]shape) {
	for state, s := range saved {
		*b.shapes[state] = s
	}
	b.states = b.states[:len(saved)]
	maps.DeleteFunc(b.shapes, func(state *capture.State, _ *shape) bool { _, kept := saved[state]; return !kept })
	maps.DeleteFunc(b.inlines, func(_ inlineKey, state *capture.State) bool { return b.shapes[state] == nil })
}
