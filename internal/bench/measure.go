package main

import (
	"slices"
	"time"
)

// A measure turns a contender's runs into a figure.
type measure struct {
	unit string
	of   func([]result) float64
}

func sorted(runs []result, figure func(result) float64) (figures []float64) {
	for _, got := range runs {
		figures = append(figures, figure(got))
	}
	slices.Sort(figures)
	return figures
}

func median(unit string, figure func(result) float64) measure {
	return measure{unit, func(runs []result) float64 { return sorted(runs, figure)[len(runs)/2] }}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// untracedCall and addedToCall use the fastest stretches of the runs, not the median. Other work on the machine, or
// on the core's other hardware thread, can slow a call by more than some tracers do, but never speeds it up.
func untracedCall(runs []result) float64 {
	return sorted(runs, func(r result) float64 { return float64(r.untraced) / float64(r.calls) })[0]
}

func addedToCall(runs []result) float64 {
	return sorted(runs, func(r result) float64 { return float64(r.steady) / float64(r.calls) })[0] - untracedCall(runs)
}

var (
	added = measure{"ns added", addedToCall}
	// slowed is for a cost that goes by time and not by calls. 10,000 of its units are 1%.
	slowed = measure{"µs added each second", func(runs []result) float64 { return 1e6 * addedToCall(runs) / untracedCall(runs) }}
	wall   = median("ms", func(r result) float64 { return milliseconds(r.wall) })
	// wallForAll scales up the time of a run that has lost events, to what it would be for all of them.
	wallForAll = median("ms", func(r result) float64 {
		return milliseconds(r.wall) * float64(r.calls) / float64(max(r.calls-r.lost, 1))
	})
	report = median("ms", func(r result) float64 { return milliseconds(r.report) })
	memory = median("MB", func(r result) float64 { return float64(r.peakKB) / 1024 })
	idle   = median("µs of CPU/s", func(r result) float64 { return milliseconds(r.loop) * 1000 / float64(r.calls) })
)
