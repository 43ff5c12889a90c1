package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gtr/compiler/capture"
	"gtr/runtime/cli/terminal"
	"gtr/runtime/value/state"
)

const (
	widestBar, narrowestBar = 40, 8
	// A longer run of empty buckets is drawn as one line.
	maxEmptyBuckets = 8
)

// Histogram returns a histogram with a bar for each bucket.
func (s Style) Histogram(heading string, tally *state.Tally) string {
	buckets := tally.Buckets()
	if len(buckets) == 0 {
		return heading + ": empty"
	}
	var tallest int64
	for _, b := range buckets {
		tallest = max(tallest, b.Count)
	}
	t := table{{cells: []string{heading}, layout: rightAligned}, {cells: []string{"count"}, layout: rightAligned}}
	var shown []state.Bucket
	for i, b := range buckets {
		if i > 0 {
			shown = append(shown, emptyBuckets(tally, buckets[i-1].Max+1, b.Min-1)...)
		}
		shown = append(shown, b)
	}
	for _, b := range shown {
		t.addRow(rangeText(b, tally.Decl.Linear), strconv.FormatInt(b.Count, 10))
	}
	width := max(min(s.columns()-totalWidth(t.widths())-len(gutter+"||"), widestBar), narrowestBar)
	bars := column{cells: []string{""}}
	for _, b := range shown {
		length := int(math.Ceil(float64(b.Count) / float64(tallest) * float64(width)))
		bars.cells = append(bars.cells, "|"+s.paint(terminal.Cyan, strings.Repeat("#", length))+strings.Repeat(" ", width-length)+"|")
	}
	return append(t, bars).draw(s)
}

// emptyBuckets returns the empty buckets from low to high.
func emptyBuckets(t *state.Tally, low, high int64) (buckets []state.Bucket) {
	for v := low; v <= high; v = buckets[len(buckets)-1].Max + 1 {
		if len(buckets) == maxEmptyBuckets {
			return []state.Bucket{{Min: low, Max: high}}
		}
		buckets = append(buckets, t.BucketOf(v))
	}
	return buckets
}

func rangeText(b state.Bucket, linear *capture.Range) string {
	switch {
	case linear != nil && b.Max < linear.Min:
		return fmt.Sprintf("< %d", linear.Min)
	case linear != nil && b.Min >= linear.Max:
		return fmt.Sprintf(">= %d", linear.Max)
	case b.Min == b.Max:
		return strconv.FormatInt(b.Min, 10)
	}
	return fmt.Sprintf("%d .. %d", b.Min, b.Max)
}
