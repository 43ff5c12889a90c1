package main

import (
	"fmt"
	"slices"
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
		if err != nil {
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
	for round := range b.rounds {
		var before result
		if r.lines[0].unit == added.unit {
			if before, err = b.run(untraced(), r.workload); err != nil {
				return runs, err
			}
		}
		for i, c := range []contender{r.gtr, r.peer, r.floor} {
			if c.command == nil || i == 1 && (!b.peers || c.once && round > 0) {
				continue
			}
			got, err := b.run(c, r.workload)
			if err != nil {
				return runs, err
			}
			got.untraced = before.steady
			runs[i] = append(runs[i], got)
		}
	}
	return runs, nil
}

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
