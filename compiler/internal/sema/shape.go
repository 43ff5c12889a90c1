package sema

import (
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// hostStringRoom is the least capacity of a stored string that host code is likely to replace with
// another.
const hostStringRoom = 256

// A shape has the types of a state's keys and values, as far as they are known. They only ever
// grow.
type shape struct {
	capture.Shape
	version int  // changes whenever Shape does
	fixed   bool // an earlier batch has fixed the layout
	inline  bool
	read    bool      // a probe reads its values
	keyAt   diag.Span // its first use
	valueAt diag.Span // what first gave its values a kind
}

// A shapeSet infers the shapes of all states that a batch uses.
type shapeSet struct {
	stored  map[*capture.State]capture.Stored
	states  []*capture.State // in order of first use
	byState map[*capture.State]*shape
	inlines map[inlineKey]*capture.State

	round    int  // of batch.checkToFixedPoint
	changes  int  // of any shape, so far
	guessing bool // see batch.guess
}

func newShapeSet(stored map[*capture.State]capture.Stored) *shapeSet {
	return &shapeSet{stored: stored, byState: map[*capture.State]*shape{}, inlines: map[inlineKey]*capture.State{}}
}

func (set *shapeSet) noteChange(s *shape) {
	set.changes++
	s.version = set.changes
}

// final returns the states with the shapes that they have come to.
func (set *shapeSet) final() (states []object.State) {
	for _, state := range set.states {
		s := set.byState[state]
		if !s.fixed {
			s.Large = state.Grows && (state.Kind == capture.Map || !s.Key.IsEmpty())
		}
		states = append(states, object.State{Decl: state, Shape: s.Shape, Inline: s.inline, Earlier: s.fixed, Contents: set.stored[state].Contents})
	}
	return states
}

// A shapeView is one probe's access to the shapes. It records the version of each shape
// that the probe uses, which tells later whether the probe must be checked again.
type shapeView struct {
	*shapeSet
	saw map[*shape]int
}

func (sh *shapeView) shapeOf(state *capture.State) *shape {
	s := sh.byState[state]
	if s == nil {
		s = &shape{}
		if stored := sh.stored[state]; stored.Shape != nil {
			s.Shape, s.fixed = *stored.Shape, true
		} else {
			check(state.At, s.seed(state, stored.Contents))
		}
		sh.byState[state], sh.states = s, append(sh.states, state)
	}
	if _, seen := sh.saw[s]; !seen {
		sh.saw[s] = s.version
	}
	return s
}

// seed infers the first shape from what host code has stored.
func (s *shape) seed(state *capture.State, entries []capture.Entry) error {
	if state.Kind == capture.Shared {
		fields := &capture.Table{}
		for _, entry := range entries {
			fields.Add(entry.Key, entry.Value)
		}
		entries = []capture.Entry{{Value: fields}}
	}
	sizeError := func(t types.Type) error {
		if problem := tooLarge(t); problem != nil {
			return diag.Errorf(state.At, "probes cannot use '%s': %s", state.Name, problem.problem)
		}
		return nil
	}
	include := func(into *types.Type, v capture.Value, part string) error {
		t, err := capture.TypeOf(v)
		if err != nil {
			return diag.Errorf(state.At, "probes cannot use '%s': %v", state.Name, err)
		}
		joined, ok := types.Join(*into, t)
		if !ok {
			return diag.Errorf(state.At, "the %s of '%s' are both %s and %s", part, state.Name, withArticle(*into), withArticle(t)).WithHint(oneKindHint)
		}
		*into = joined.Stored()
		return sizeError(*into)
	}
	for _, entry := range entries {
		if err := include(&s.Value, entry.Value, "values"); err != nil {
			return err
		}
		if state.Kind == capture.Shared {
			continue
		}
		if err := include(&s.Key, entry.Key, "keys"); err != nil {
			return err
		}
	}
	if s.Value = withStringRoom(s.Value); len(entries) > 0 {
		s.keyAt, s.valueAt = state.At, state.At
	}
	return sizeError(s.Value)
}

const oneKindHint = "all its keys have one kind, and so do all its values; use a second one, or a record"

func withStringRoom(t types.Type) types.Type {
	if t.Kind == types.String {
		t.Cap = max(t.Cap, hostStringRoom)
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = withStringRoom(t.Fields[i].Type)
	}
	return t
}

// useKey extends a state's key type to hold t. The empty type means that an aggregation is used
// without a key.
func (sh *shapeView) useKey(state *capture.State, t types.Type, at diag.Span) {
	s := sh.shapeOf(state)
	if used := s.keyAt.File != nil || s.fixed; used && state.Kind.IsAggregation() && s.Key.IsEmpty() != t.IsEmpty() {
		check(at, withEarlier(diag.Errorf(at, "'%s' is used both with a key and without", state.Name), s.keyAt).
			WithHint("use one aggregation for each"))
	}
	if s.keyAt.File == nil {
		s.keyAt = at
	}
	sh.grow(state, &s.Key, t, "key", at, s.keyAt)
}

// useValue extends a state's value type so that the place p can hold t.
func (sh *shapeView) useValue(p statePlace, t types.Type, at diag.Span) {
	s := sh.shapeOf(p.state)
	if len(p.path) > 0 {
		t = replaceField(s.Value, p.path, t, p)
		s.read = true
	}
	if s.valueAt.File == nil && t.Kind != types.None {
		s.valueAt = at
	}
	sh.grow(p.state, &s.Value, t, "value", at, s.valueAt)
}

// replaceField returns the type of a record in which the field at path has another type.
func replaceField(record types.Type, path []types.Key, field types.Type, p statePlace) types.Type {
	if len(path) == 0 {
		return field
	}
	if record.Kind != types.Record {
		if record.Kind != types.None {
			fail(p.at, "", "cannot assign to a field of %s", describeType(record))
		}
		return record
	}
	record.Fields = slices.Clone(record.Fields)
	i := record.FieldIndex(path[0])
	if i < 0 {
		i, record.Fields = len(record.Fields), append(record.Fields, types.Field{Key: path[0], Type: types.Type{Nil: true}})
	}
	record.Fields[i].Type = replaceField(record.Fields[i].Type, path[1:], field, p)
	return record
}

// grow extends *t, which is a state's key or value type, to hold more.
func (sh *shapeView) grow(state *capture.State, t *types.Type, more types.Type, part string, at, earlier diag.Span) {
	joined, ok := types.Join(*t, more)
	if joined = joined.Stored(); !ok {
		check(at, withEarlier(diag.Errorf(at, "this %s of '%s' is %s, and another is %s", part, state.Name, withArticle(more), withArticle(*t)), earlier).
			WithHint(oneKindHint))
	}
	switch {
	case types.Equal(joined, *t):
		return
	case sh.byState[state].fixed && joined.Signature() == t.Signature():
		return // only what a pointer points to differs
	case sh.byState[state].fixed:
		fail(at, "its layout was fixed by the first probes that used it; make a new one",
			"this %s, %s, does not fit '%s', which takes %s", part, more.Signature(), state.Name, t.Signature())
	}
	joined = forceConvergence(*t, joined, sh.round)
	checkSize(joined, at)
	*t = joined
	sh.noteChange(sh.byState[state])
}

func withEarlier(problem *diag.Error, earlier diag.Span) *diag.Error {
	if earlier.File == nil || earlier == problem.At {
		return problem
	}
	return problem.WithNote(earlier, "the other use is here")
}

// inlineState returns the aggregation that belongs to one call in the script.
func (sh *shapeView) inlineState(call *builtinCall, kind capture.StateKind) *capture.State {
	key := inlineKey{call.at, kind}
	if sh.inlines[key] == nil {
		name := fmt.Sprintf("%s@%d", kind, call.at.Line())
		if call.written != nil && isShort(call.at) {
			name = call.at.Text()
		}
		sh.inlines[key] = &capture.State{Kind: kind, Name: name, At: call.at, Capacity: capture.DefaultCapacity, Grows: true}
	}
	sh.shapeOf(sh.inlines[key]).inline = true
	return sh.inlines[key]
}

type inlineKey struct {
	at   diag.Span
	kind capture.StateKind
}

// typeAt returns the type of a place. It also reports whether every value on the path to the place
// is always a record, and never nil.
func (sh *shapeView) typeAt(p statePlace) (t types.Type, alwaysRecords bool) {
	t, alwaysRecords = sh.shapeOf(p.state).Value, true
	for _, key := range p.path {
		alwaysRecords = alwaysRecords && t.Is(types.Record)
		i := t.FieldIndex(key)
		if i < 0 {
			return types.Type{}, false
		}
		t = t.Fields[i].Type
	}
	return t, alwaysRecords
}
