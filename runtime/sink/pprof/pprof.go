// Package pprof writes profiles as pprof's profile.proto has them.
package pprof

import (
	"cmp"
	"compress/gzip"
	"encoding/hex"
	"io"
	"path"
	"slices"
	"strings"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/internal/proto"
	"gtr/runtime/sink/trace"
)

// The fields of profile.proto, each after its message.
const (
	profileSampleType, profileSample, profileMapping, profileLocation = 1, 2, 3, 4
	profileFunction, profileString, profileTime, profileDuration      = 5, 6, 9, 10
	profileDefaultType                                                = 14

	valueTypeName, valueTypeUnit                               = 1, 2
	sampleLocation, sampleValue, sampleLabel                   = 1, 2, 3
	labelKey, labelText                                        = 1, 2
	mappingID, mappingStart, mappingLimit, mappingOffset       = 1, 2, 3, 4
	mappingFile, mappingBuildID, mappingHasFunctions           = 5, 6, 7
	locationID, locationMapping, locationAddress, locationLine = 1, 2, 3, 4
	lineFunction, lineNumber                                   = 1, 2
	functionID, functionName, functionFile                     = 1, 2, 4
)

// A table numbers things from 1, as they are first asked for.
type table[T comparable] struct {
	ids   map[T]int64
	items []T
}

func (t *table[T]) id(item T) int64 {
	if t.ids[item] == 0 {
		if t.ids == nil {
			t.ids = map[T]int64{}
		}
		t.items = append(t.items, item)
		t.ids[item] = int64(len(t.items))
	}
	return t.ids[item]
}

type function struct{ name, file string }

type encoder struct {
	proto.Buffer
	strings   table[string] // all but "", which is number 0
	locations table[*trace.Location]
	functions table[function]
	mappings  table[*trace.Mapping]
}

// Write writes the profiles as one, with each of their measures as a type of
// sample. The run ended at end.
func Write(w io.Writer, run trace.Run, end int64, profiles []*trace.Profile) error {
	e := &encoder{}
	if len(profiles) == 0 { // pprof wants at least one type
		profiles = []*trace.Profile{{Measures: []trace.Measure{{Name: "samples", Unit: "count"}}}}
	}
	columns, first := e.sampleTypes(profiles), 0
	for _, p := range profiles {
		for _, entry := range p.Entries {
			values := make([]int64, columns)
			copy(values[first:], entry.Values)
			e.sample(entry, values)
		}
		first += len(p.Measures)
	}
	e.Int(profileTime, run.WallStart)
	e.Int(profileDuration, end-run.Start)
	e.tables()

	packed := gzip.NewWriter(w)
	if _, err := packed.Write(e.Buffer); err != nil {
		return err
	}
	return packed.Close()
}

func (e *encoder) text(field int, text string) {
	if text != "" {
		e.Int(field, e.strings.id(safetext.Line(text)))
	}
}

// sampleTypes returns how many it wrote. The default is the first profile's last.
func (e *encoder) sampleTypes(profiles []*trace.Profile) int {
	names := trace.Names{}
	for _, p := range profiles {
		for i, measure := range p.Measures {
			name := names.Claim(measure.Name)
			e.Message(profileSampleType, func() {
				e.text(valueTypeName, name)
				e.text(valueTypeUnit, measure.Unit)
			})
			if p == profiles[0] && i == len(p.Measures)-1 {
				e.text(profileDefaultType, name)
			}
		}
	}
	return len(names)
}

func (e *encoder) sample(entry *trace.Entry, values []int64) {
	e.Message(profileSample, func() {
		for _, location := range entry.Stack {
			e.Int(sampleLocation, e.locations.id(location))
		}
		for _, value := range values {
			e.Int(sampleValue, value)
		}
		for _, label := range entry.Labels {
			e.Message(sampleLabel, func() {
				e.text(labelKey, label.Name)
				e.text(labelText, label.Value)
			})
		}
	})
}

// tables writes what the samples refer to, each table before those that it adds to.
func (e *encoder) tables() {
	for _, location := range e.locations.items {
		e.location(location)
	}
	// pprof takes the first mapping for the program's own.
	mappings := slices.Clone(e.mappings.items)
	slices.SortStableFunc(mappings, func(a, b *trace.Mapping) int { return cmp.Compare(rank(a), rank(b)) })
	for _, m := range mappings {
		e.Message(profileMapping, func() {
			e.Int(mappingID, e.mappings.id(m))
			e.Int(mappingStart, int64(m.Start))
			e.Int(mappingLimit, int64(m.Limit))
			e.Int(mappingOffset, int64(m.Offset))
			e.text(mappingFile, m.Path)
			e.text(mappingBuildID, hex.EncodeToString(m.BuildID))
			e.Int(mappingHasFunctions, 1)
		})
	}
	for _, f := range e.functions.items {
		e.Message(profileFunction, func() {
			e.Int(functionID, e.functions.id(f))
			e.text(functionName, f.name)
			e.text(functionFile, f.file)
		})
	}
	e.String(profileString, "")
	for _, text := range e.strings.items {
		e.String(profileString, text)
	}
}

// rank puts programs before libraries, and those before what is no file.
func rank(m *trace.Mapping) int {
	switch {
	case !path.IsAbs(m.Path) || strings.HasPrefix(m.Path, "//"):
		return 2
	case strings.Contains(path.Base(m.Path), ".so"):
		return 1
	}
	return 0
}

func (e *encoder) location(location *trace.Location) {
	e.Message(profileLocation, func() {
		e.Int(locationID, e.locations.id(location))
		if location.Mapping != nil {
			e.Int(locationMapping, e.mappings.id(location.Mapping))
		}
		e.Int(locationAddress, int64(location.Address))
		for _, line := range location.Lines {
			e.Message(locationLine, func() {
				e.Int(lineFunction, e.functions.id(function{line.Function, line.File}))
				e.Int(lineNumber, int64(line.Number))
			})
		}
	})
}
