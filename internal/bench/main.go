// Bench measures gtr beside bpftrace, which take turns on a loop of its own, and
// prints the table of docs/performance.md. It needs root, gcc and bpftrace.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// A result is one run.
type result struct {
	stdout      []byte
	loop, wall  time.Duration
	peakKB      int64
	untraced    time.Duration // the loop's time just before, with no tracer
	calls, lost int
}

// A measure turns a run into a figure.
type measure struct {
	unit string
	of   func(result) float64
}

var (
	added  = measure{"ns added a call", func(r result) float64 { return float64(r.loop-r.untraced) / float64(r.calls) }}
	rate   = measure{"thousand a second", func(r result) float64 { return float64(r.calls-r.lost) / r.wall.Seconds() / 1000 }}
	wall   = measure{"ms", func(r result) float64 { return r.wall.Seconds() * 1000 }}
	memory = measure{"MB", func(r result) float64 { return float64(r.peakKB) / 1024 }}
)

func main() {
	rounds := flag.Int("rounds", 3, "take the median of this many runs")
	only := flag.String("run", "", "measure only the rows that match")
	flag.Parse()
	if err := bench(max(*rounds, 1), *only); err != nil {
		log.Fatal(err)
	}
}

func bench(rounds int, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "gtr-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	for _, build := range [][]string{
		{"go", "build", "-o", folder, "./cmd/gtr"},
		{"gcc", "-O2", "-fno-omit-frame-pointer", "-o", filepath.Join(folder, "loop"), "internal/bench/testdata/loop.c"},
	} {
		if text, err := exec.Command(build[0], build[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s, which must run in the tree's top folder: %w\n%s", build[0], err, text)
		}
	}
	fmt.Println("| Work | Unit | gtr | bpftrace | Ratio |\n|---|---|---|---|---|")
	for _, r := range rows() {
		if wanted.MatchString(r.name) {
			if err := r.report(folder, rounds); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	return nil
}

func (r row) report(folder string, rounds int) error {
	var runs [2][]result
	traced := []string{"./loop", r.loop, strconv.Itoa(r.calls)}
	for range rounds {
		alone, err := run(folder, traced)
		if err != nil {
			return err
		}
		for i, c := range []contender{r.gtr, r.peer} {
			got, err := run(folder, c.command(traced))
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if got.untraced, got.calls, got.lost = alone.loop, r.calls, c.missed(got, r.calls); got.lost != 0 && r.measure.unit != rate.unit {
				return fmt.Errorf("%s gave a wrong result:\n%s", c.name, got.stdout)
			}
			got.stdout = nil
			runs[i] = append(runs[i], got)
		}
	}
	ours, oursText := r.median(runs[0])
	theirs, theirsText := r.median(runs[1])
	fmt.Printf("| %s | %s | %s | %s | %.2f |\n", r.name, r.measure.unit, oursText, theirsText, ours/theirs)
	return nil
}

func (r row) median(runs []result) (figure float64, text string) {
	var figures []float64
	lost := 0
	for _, got := range runs {
		figures, lost = append(figures, r.measure.of(got)), max(lost, got.lost)
	}
	slices.Sort(figures)
	figure = figures[len(figures)/2]
	if text = fmt.Sprintf("%.0f", figure); lost > 0 {
		text += fmt.Sprintf(", up to %.1f%% lost", 100*float64(lost)/float64(r.calls))
	}
	return figure, text
}

// run gives each command a mount namespace with tracefs, which bpftrace needs.
func run(folder string, words []string) (result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	const mounted = `mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@" >out`
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", mounted, "sh"}, words...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = folder, &stderr, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	start := time.Now()
	err := cmd.Run()
	got := result{wall: time.Since(start)}
	took := regexp.MustCompile(`loop took (\d+)`).FindSubmatch(stderr.Bytes())
	if err != nil || took == nil {
		return got, fmt.Errorf("the loop did not run (%w): %s", err, &stderr)
	}
	ns, _ := strconv.ParseInt(string(took[1]), 10, 64)
	got.loop, got.peakKB = time.Duration(ns), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	got.stdout, err = os.ReadFile(filepath.Join(folder, "out"))
	return got, err
}
