// Package metrics writes Prometheus's text format, and serves it with net/http. The caller builds
// each page from Family values, and decides what goes in it.
//
// Of gtr's packages it imports only trace and the helpers in runtime/internal.
package metrics

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/trace"
)

// A Kind is a metric type.
type Kind string

// The kinds.
const (
	Counter   Kind = "counter"
	Gauge     Kind = "gauge"
	Summary   Kind = "summary"
	Histogram Kind = "histogram"
)

// A Family is all the series that share a metric name.
type Family struct {
	Name, Help string
	Kind       Kind
	// Bounds has the inclusive upper bound of each of a histogram's buckets, except for the last,
	// +Inf.
	Bounds []int64
	Series []Series
}

// A Series is one set of labels with its values. A counter or gauge has only a Value. A summary or
// histogram has a Count, and its sum in Value.
type Series struct {
	Labels       Labels
	Value, Count int64
	Wide         float64 // stands in place of a Value that 64 bits cannot hold
	Buckets      []int64 // the count in each bucket of Bounds, not cumulative
}

// Labels is a series' labels, formatted as they appear between the braces. Equal Labels mean the
// same series.
type Labels string

// With returns the labels with one added. Its name must be a result of Name.
func (l Labels) With(name, value string) Labels {
	if l != "" {
		l += ","
	}
	return l + Labels(name+`="`+strings.ReplaceAll(escape(value), `"`, `\"`)+`"`)
}

func escape(text string) string { return strings.ReplaceAll(safetext.Line(text), `\`, `\\`) }

// Name turns text into a valid name in snake case, for a metric or a label.
func Name(text string) string {
	var snake []byte
	for i, c := range []byte(text) {
		if 'A' <= c && c <= 'Z' && i > 0 && 'a' <= text[i-1] && text[i-1] <= 'z' {
			snake = append(snake, '_')
		}
		snake = append(snake, c)
	}
	// Prometheus reserves the label names that start with two underscores.
	return trace.Identifier(strings.TrimLeft(strings.ToLower(trace.Identifier(string(snake))), "_"))
}

// Append appends a family in version 0.0.4 of the text format.
func (f *Family) Append(dst []byte) []byte {
	dst = fmt.Appendf(dst, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.Name, escape(f.Help), f.Kind)
	name := func(suffix string, labels, bound Labels) {
		if dst = append(append(dst, f.Name...), suffix...); labels != "" || bound != "" {
			if dst = append(append(dst, '{'), labels...); labels != "" && bound != "" {
				dst = append(dst, ',')
			}
			dst = append(append(dst, bound...), '}')
		}
	}
	line := func(suffix string, labels, bound Labels, value int64) {
		name(suffix, labels, bound)
		dst = append(strconv.AppendInt(append(dst, ' '), value, 10), '\n')
	}
	valueLine := func(suffix string, s Series) {
		if s.Wide == 0 {
			line(suffix, s.Labels, "", s.Value)
			return
		}
		name(suffix, s.Labels, "")
		dst = fmt.Appendf(dst, " %g\n", s.Wide)
	}
	bounds := make([]Labels, len(f.Bounds), len(f.Bounds)+1)
	for i, bound := range f.Bounds {
		bounds[i] = Labels("").With("le", strconv.FormatInt(bound, 10))
	}
	bounds = append(bounds, Labels("").With("le", "+Inf"))
	for i, s := range f.Series {
		start := len(dst)
		if f.Kind == Counter || f.Kind == Gauge {
			valueLine("", s)
			continue
		}
		if f.Kind == Histogram {
			var below int64
			for i := range f.Bounds {
				below += s.Buckets[i]
				line("_bucket", s.Labels, bounds[i], below)
			}
			line("_bucket", s.Labels, bounds[len(f.Bounds)], s.Count)
		}
		valueLine("_sum", s)
		line("_count", s.Labels, "", s.Count)
		if i == 0 { // The other series are about as long, and growing by steps would take most of the time.
			dst = slices.Grow(dst, min((len(dst)-start)*len(f.Series)*5/4, 64<<20))
		}
	}
	return dst
}
