// Package pprof writes profiles in pprof's format. It converts trace.Profile values to
// those of github.com/google/pprof/profile, which encodes and compresses them.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package pprof

import (
	"cmp"
	"encoding/hex"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// Write merges the profiles into one, in which each of their measures is a sample type.
// end is the time at which the run ended, on the same clock as run.Start.
func Write(w io.Writer, run trace.Run, end int64, profiles []*trace.Profile) error {
	if len(profiles) == 0 { // pprof rejects a file without a sample type
		profiles = []*trace.Profile{{Measures: []trace.Measure{{Name: "samples", Unit: "count"}}}}
	}
	b := &builder{
		out:       &profile.Profile{TimeNanos: run.WallStart, DurationNanos: end - run.Start},
		locations: map[*trace.Location]*profile.Location{},
		mappings:  map[*trace.Mapping]*profile.Mapping{},
		functions: map[function]*profile.Function{},
	}
	b.addSampleTypes(profiles)
	firstType := 0
	for _, p := range profiles {
		for _, entry := range p.Entries {
			b.addSample(entry, firstType)
		}
		firstType += len(p.Measures)
	}
	// pprof takes the first mapping to be the main program.
	slices.SortStableFunc(b.out.Mapping, func(a, b *profile.Mapping) int { return cmp.Compare(rank(a.File), rank(b.File)) })
	return b.out.Write(w)
}

// rank orders the paths of mappings: programs, then libraries, then code that has no file.
func rank(file string) int {
	switch {
	case !path.IsAbs(file) || strings.HasPrefix(file, "//"):
		return 2
	case strings.Contains(path.Base(file), ".so"):
		return 1
	}
	return 0
}

// A builder fills in a profile. Its maps ensure that each location, mapping and function
// is added once.
type builder struct {
	out       *profile.Profile
	locations map[*trace.Location]*profile.Location
	mappings  map[*trace.Mapping]*profile.Mapping
	functions map[function]*profile.Function
}

type function struct{ name, file string }

// addSampleTypes makes the last measure of the first profile the default type.
func (b *builder) addSampleTypes(profiles []*trace.Profile) {
	names := trace.Names{}
	for _, p := range profiles {
		for _, measure := range p.Measures {
			name := safetext.Line(names.Unique(measure.Name))
			b.out.SampleType = append(b.out.SampleType, &profile.ValueType{Type: name, Unit: safetext.Line(measure.Unit)})
			if p == profiles[0] {
				b.out.DefaultSampleType = name
			}
		}
	}
}

// addSample adds an entry whose values belong to the sample types from firstType on.
func (b *builder) addSample(entry *trace.Entry, firstType int) {
	sample := &profile.Sample{Value: make([]int64, len(b.out.SampleType)), Label: map[string][]string{}}
	copy(sample.Value[firstType:], entry.Values)
	for _, location := range entry.Stack {
		sample.Location = append(sample.Location, b.location(location))
	}
	for _, label := range entry.Labels {
		name := safetext.Line(label.Name)
		sample.Label[name] = append(sample.Label[name], safetext.Line(label.Value))
	}
	b.out.Sample = append(b.out.Sample, sample)
}

func (b *builder) location(from *trace.Location) *profile.Location {
	if b.locations[from] == nil {
		l := &profile.Location{ID: uint64(len(b.out.Location) + 1), Address: from.Address, Mapping: b.mapping(from.Mapping)}
		for _, line := range from.Lines {
			l.Line = append(l.Line, profile.Line{Function: b.function(function{line.Function, line.File}), Line: int64(line.Number)})
		}
		b.locations[from], b.out.Location = l, append(b.out.Location, l)
	}
	return b.locations[from]
}

func (b *builder) mapping(from *trace.Mapping) *profile.Mapping {
	if from != nil && b.mappings[from] == nil {
		m := &profile.Mapping{
			ID: uint64(len(b.out.Mapping) + 1), Start: from.Start, Limit: from.Limit, Offset: from.Offset,
			File: safetext.Line(from.Path), BuildID: hex.EncodeToString(from.BuildID),
			HasFunctions: true, // so pprof keeps gtr's names, and does not look for the file
		}
		b.mappings[from], b.out.Mapping = m, append(b.out.Mapping, m)
	}
	return b.mappings[from]
}

func (b *builder) function(from function) *profile.Function {
	if b.functions[from] == nil {
		f := &profile.Function{ID: uint64(len(b.out.Function) + 1), Name: safetext.Line(from.name), Filename: safetext.Line(from.file)}
		b.functions[from], b.out.Function = f, append(b.out.Function, f)
	}
	return b.functions[from]
}
