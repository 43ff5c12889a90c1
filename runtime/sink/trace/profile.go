package trace

import (
	"encoding/binary"
	"iter"
	"slices"
)

// A Profile holds the totals for each stack from one source, such as a sampler or an aggregation.
type Profile struct {
	Name     string
	Measures []Measure
	// Weight is the index of the measure for formats that hold only one.
	Weight  int
	Entries []*Entry

	index map[string]*Entry
	key   []byte
}

// A Measure is something counted, such as "cpu" in "nanoseconds".
type Measure struct{ Name, Unit string }

// A Label distinguishes entries that have the same stack.
type Label struct{ Name, Value string }

// An Entry is a stack, innermost first, with a value for each measure.
type Entry struct {
	Labels []Label
	Stack  []*Location
	Values []int64
}

// Add adds a value for each measure to the entry with these labels and this stack. It copies the
// slices that it needs.
func (p *Profile) Add(labels []Label, stack []*Location, values ...int64) {
	key := binary.AppendUvarint(p.key[:0], uint64(len(labels)))
	for _, label := range labels {
		key = append(append(key, label.Name...), 0)
		key = append(binary.AppendUvarint(key, uint64(len(label.Value))), label.Value...)
	}
	for _, location := range stack {
		key = binary.AppendUvarint(key, uint64(location.ID))
	}
	p.key = key
	entry := p.index[string(key)]
	if entry == nil {
		if p.index == nil {
			p.index = map[string]*Entry{}
		}
		entry = &Entry{slices.Clone(labels), slices.Clone(stack), make([]int64, len(p.Measures))}
		p.index[string(key)], p.Entries = entry, append(p.Entries, entry)
	}
	for i, value := range values {
		entry.Values[i] += value
	}
}

// A Step is one level of a path from the root of a flame graph.
type Step struct {
	Name   string
	Origin Origin
}

// An Origin says what a step stands for.
type Origin uint8

// The origins.
const (
	FromLabel Origin = iota
	FromUser
	FromKernel
)

// Paths yields each entry as a path from the root, with its weight. A path has the profile's name
// if there are several profiles, then the labels, and then the functions, outermost first. It is
// valid only until the next one is yielded.
func Paths(profiles []*Profile) iter.Seq2[[]Step, int64] {
	return func(yield func([]Step, int64) bool) {
		var path []Step
		for _, p := range profiles {
			for _, entry := range p.Entries {
				if path = path[:0]; len(profiles) > 1 {
					path = append(path, Step{Name: p.Name})
				}
				if path = entry.appendSteps(path); !yield(path, entry.Values[p.Weight]) {
					return
				}
			}
		}
	}
}

func (e *Entry) appendSteps(path []Step) []Step {
	for _, label := range e.Labels {
		path = append(path, Step{Name: label.Value})
	}
	if len(e.Stack) == 0 {
		return append(path, Step{Name: "[no stack]"})
	}
	for _, location := range slices.Backward(e.Stack) {
		origin := FromUser
		if location.InKernel() {
			origin = FromKernel
		}
		for _, line := range slices.Backward(location.Lines) {
			path = append(path, Step{line.Function, origin})
		}
	}
	return path
}
