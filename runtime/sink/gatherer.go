package sink

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/sink/metrics"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value/state"
)

// A gatherer makes the page that Prometheus scrapes. It runs beside the session, so it has
// a locator of its own.
type gatherer struct {
	*locator
	totals *state.Totals
	losses func() loss.List
	log    *output.Log

	// names keeps each metric's name the same, whatever aggregations are added later.
	names map[metricKey]string
	taken trace.Names
	// lost and sums are the values at the last scrape: by cause, and over all series of each sum.
	lost   [object.NumCauses]int64
	sums   map[*state.Decl]int64
	warned map[*state.Decl]bool
}

type metricKey struct {
	decl   *state.Decl
	suffix string
}

const lostName = "gtr_lost_total"

func newGatherer(run Run, totals *state.Totals) *gatherer {
	return &gatherer{
		locator: newLocator(run.Machine), totals: totals, losses: run.Losses, log: run.Log.Background(),
		names: map[metricKey]string{}, taken: trace.Names{lostName: true},
		sums: map[*state.Decl]int64{}, warned: map[*state.Decl]bool{},
	}
}

// warn says once that an aggregation's series may go down, which Prometheus takes for a restart.
func (g *gatherer) warn(decl *state.Decl, problem, hint string) {
	if !g.warned[decl] {
		g.warned[decl] = true
		g.log.Warn(diag.Errorf(decl.At, "'%s' %s", decl.Name, problem).WithHint(hint))
	}
}

func (g *gatherer) checkNotFalling(decl *state.Decl, rows []state.Row) {
	total, negative := &state.Tally{}, false
	for _, row := range rows {
		total.Merge(row.Tally)
		negative = negative || row.Tally.ClampedSum() < 0
	}
	if negative || total.ClampedSum() < g.sums[decl] {
		g.warn(decl, "has gone down, and Prometheus computes wrong rates for a counter that does", "add rises and falls to two sums")
	}
	g.sums[decl] = total.ClampedSum()
}

func (g *gatherer) gather() (page []byte, err error) {
	for _, a := range g.totals.Aggregations() {
		rows, err := g.totals.Rows(a)
		if err != nil {
			return nil, err
		}
		if g.totals.HasDropped(a) {
			g.warn(a.Decl, "has had over twice its capacity in keys, so the series that were idle longest are dropped", "give it a larger capacity, or fewer keys")
		}
		if a.Decl.Kind == capture.Sum {
			g.checkNotFalling(a.Decl, rows)
		}
		for _, family := range g.families(a.Decl, g.label(a.Decl, rows)) {
			page = family.Append(page)
		}
	}
	return g.lossFamily().Append(page), nil
}

func (g *gatherer) lossFamily() *metrics.Family {
	family := &metrics.Family{Name: lostName, Help: "What gtr lost, by cause, as losses() has it.", Kind: metrics.Counter}
	for cause, count := range g.losses().ByCause() {
		// A counter must not fall, but the count of unpaired calls can: it includes entries that
		// a later call may overwrite.
		g.lost[cause] = max(g.lost[cause], count)
		family.Series = append(family.Series, metrics.Series{Labels: metrics.Labels("").With("cause", object.Cause(cause).String()), Value: g.lost[cause]})
	}
	return family
}

type labelled struct {
	labels metrics.Labels
	*state.Tally
}

// label gives each row its labels. It merges rows whose labels are equal, as those of two
// different stacks may be.
func (g *gatherer) label(decl *state.Decl, rows []state.Row) (series []labelled) {
	var names []string
	index, taken := map[metrics.Labels]int{}, trace.Names{"le": true, "quantile": true}
	for _, row := range rows {
		var labels metrics.Labels
		if n := 0; state.IsKeyed(decl) {
			eachKeyPart("key", &decl.Shape.Key, row.Key, func(name string, part capture.Value) {
				if n == len(names) {
					names = append(names, taken.Unique(metrics.Name(name)))
				}
				labels = labels.With(names[n], g.textOf(part))
				n++
			})
		}
		if _, known := index[labels]; !known {
			index[labels], series = len(series), append(series, labelled{labels, &state.Tally{Decl: decl}})
		}
		series[index[labels]].Merge(row.Tally)
	}
	return series
}

func (g *gatherer) families(decl *state.Decl, series []labelled) []*metrics.Family {
	family := func(suffix string, kind metrics.Kind, field string) *metrics.Family {
		f := &metrics.Family{Name: g.name(decl, suffix, kind), Help: fmt.Sprintf("The %s '%s'.", decl.Kind, decl.Name), Kind: kind}
		if kind == metrics.Histogram {
			f.Bounds = boundsOf(decl.Linear)
		}
		for _, s := range series {
			if value := s.Field(field); value != nil {
				whole, _ := value.(capture.Int)
				wide, _ := value.(capture.Float)
				f.Series = append(f.Series, metrics.Series{Labels: s.labels, Value: int64(whole), Wide: float64(wide), Count: s.Count, Buckets: fill(f.Bounds, s.Tally)})
			}
		}
		return f
	}
	switch decl.Kind {
	case capture.Count, capture.Sum:
		return []*metrics.Family{family("_total", metrics.Counter, decl.Kind.String())}
	case capture.Min, capture.Max:
		return []*metrics.Family{family("", metrics.Gauge, decl.Kind.String())}
	case capture.Avg:
		return []*metrics.Family{family("", metrics.Summary, "sum")}
	case capture.Stats:
		return []*metrics.Family{family("", metrics.Summary, "sum"), family("_min", metrics.Gauge, "min"), family("_max", metrics.Gauge, "max")}
	}
	return []*metrics.Family{family("", metrics.Histogram, "sum")}
}

// name returns gtr_NAME with a suffix. It adds a number if any of the metric's series would
// otherwise have a name that is taken.
func (g *gatherer) name(decl *state.Decl, suffix string, kind metrics.Kind) string {
	stem := strings.TrimSuffix("gtr_"+metrics.Name(decl.Name), suffix)
	for n := 1; g.names[metricKey{decl, suffix}] == ""; n++ {
		name := stem + suffix
		if n > 1 {
			name = fmt.Sprintf("%s_%d%s", stem, n, suffix)
		}
		all := []string{name}
		if kind == metrics.Summary || kind == metrics.Histogram {
			all = append(all, name+"_sum", name+"_count", name+"_bucket")
		}
		if !slices.ContainsFunc(all, func(name string) bool { return g.taken[name] }) {
			for _, name := range all {
				g.taken[name] = true
			}
			g.names[metricKey{decl, suffix}] = name
		}
	}
	return g.names[metricKey{decl, suffix}]
}

// boundsOf returns a histogram's bucket bounds. They do not depend on its values, because
// Prometheus can add up only histograms that have the same bounds.
func boundsOf(linear *capture.Range) (bounds []int64) {
	if linear == nil {
		const powers = 40 // 18 minutes in nanoseconds, or a terabyte
		for power := range powers + 1 {
			bounds = append(bounds, 1<<power-1)
		}
		return bounds
	}
	for bucket := range int(object.LinearBuckets(linear)) + 1 {
		_, greatest := object.BucketBounds(linear, bucket)
		bounds = append(bounds, greatest)
	}
	return bounds
}

func fill(bounds []int64, tally *state.Tally) []int64 {
	counts := make([]int64, len(bounds))
	for _, bucket := range tally.Buckets() {
		if i, _ := slices.BinarySearch(bounds, bucket.Max); i < len(bounds) {
			counts[i] += bucket.Count
		}
	}
	return counts
}
