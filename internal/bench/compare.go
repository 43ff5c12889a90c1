package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// compare prints the table of gtr beside its peers.
func (b bench) compare() error {
	fmt.Println("| Work | Unit | gtr | Peer | Floor | Of the peer's | Of the floor's |\n|---|---|---|---|---|---|---|")
	var untraced []result
	for _, r := range rows() {
		if !b.wanted.MatchString(r.lines[0].name) {
			continue
		}
		runs, err := b.takeTurns(r)
		if errors.Is(err, errOtherMethod) {
			log.Printf("left out %q: %v", r.lines[0].name, err)
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", r.lines[0].name, err)
		}
		for _, l := range r.lines {
			l.print(runs)
		}
		if r.lines[0].unit == added.unit && r.mode == "seek" {
			untraced = append(untraced, runs[0]...)
		}
	}
	if untraced != nil {
		fmt.Printf("\nAn untraced system call takes %.0f ns.\n", untracedCall(untraced))
	}
	return nil
}

// takeTurns runs gtr, the peer and the floor in turn for each round, and returns their results in that order.
func (b bench) takeTurns(r row) (runs [3][]result, err error) {
	contenders := [...]contender{r.gtr, r.peer, r.floor}
	if !b.peers {
		contenders[1] = contender{}
	}
	// Only the time that is added to a call is so sensitive that all must be measured side by side.
	isAdded := r.lines[0].unit == added.unit || r.lines[0].unit == slowed.unit
	for i, c := range contenders {
		if !isAdded && c.command != nil {
			runs[i] = b.earlier[jobOf(c, r.workload)]
		}
	}
	for {
		var plain time.Duration
		due := func(i int) bool { return contenders[i].command != nil && len(runs[i]) < b.roundsOf(contenders[i]) }
		if !due(0) && !due(1) && !due(2) {
			return runs, nil
		} else if isAdded {
			if plain, err = b.fastestUntraced(r.workload); err != nil {
				return runs, err
			}
		}
		for i, c := range contenders {
			if !due(i) {
				continue
			}
			got, err := b.run(c, r.workload)
			if err != nil {
				return runs, err
			}
			got.untraced = plain
			runs[i] = append(runs[i], got)
			b.earlier[jobOf(c, r.workload)] = runs[i]
		}
	}
}

// fastestUntraced runs a workload without a tracer once more, and returns its best steady time so far. A row that
// had only its own runs to go by would come out too cheap if something else had slowed those.
func (b bench) fastestUntraced(w workload) (time.Duration, error) {
	got, err := b.run(untraced(), w)
	job := jobOf(untraced(), w)
	b.earlier[job] = append(b.earlier[job], got)
	return slices.MinFunc(b.earlier[job], func(x, y result) int { return cmp.Compare(x.steady, y.steady) }).steady, err
}

// roundsOf returns how often a contender runs. Asking for fewer rounds than the default limits all of them.
func (b bench) roundsOf(c contender) int {
	if rounds := cmp.Or(c.rounds, b.rounds); b.rounds >= defaultRounds || rounds < b.rounds {
		return rounds
	}
	return b.rounds
}

// A job identifies the runs of one command line, so that rows can share them.
type job string

func jobOf(c contender, w workload) job { return job(strings.Join(c.command(w.command()), " ")) }

func (l line) print(runs [3][]result) {
	var cells, ratios [3]string
	for i, all := range runs {
		if all == nil {
			continue
		}
		figure := l.of(all)
		cells[i], ratios[i] = fmt.Sprintf("%.0f", figure), fmt.Sprintf("%.2f", l.of(runs[0])/figure)
		if ratios[i] == "0.00" && l.of(runs[0]) > 0 {
			ratios[i] = fmt.Sprintf("%.3f", l.of(runs[0])/figure)
		}
		if worst := slices.MaxFunc(all, func(a, b result) int { return a.lost - b.lost }); worst.lost > 0 {
			cells[i] += fmt.Sprintf(", up to %.2g%% lost", 100*float64(worst.lost)/float64(worst.calls))
		}
	}
	fmt.Printf("| %s | %s | %s | %s | %s | %s | %s |\n", l.name, l.unit, cells[0], cells[1], cells[2], ratios[1], ratios[2])
}
