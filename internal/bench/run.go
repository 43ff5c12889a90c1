package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A workload is what the traced program, testdata/loop.c, does: its mode, and how many calls it makes. A mode
// that starts with "python-" is one of testdata/loop.py, and one that starts with "java-" is one of
// testdata/Loop.java.
type workload struct {
	mode  string
	calls int
}

// recorded is the mode of a workload that is not the loop, but a recording of so many of its calls.
const recorded = "recorded"

func (w workload) command() []string {
	if w.mode == recorded {
		return []string{fmt.Sprint(w.calls, ".data")}
	}
	if mode, isPython := strings.CutPrefix(w.mode, "python-"); isPython {
		return []string{"/usr/bin/python3", "loop.py", mode, strconv.Itoa(w.calls)}
	}
	if mode, isJava := strings.CutPrefix(w.mode, "java-"); isJava {
		return []string{"java", "-XX:-Inline", "-cp", ".", "Loop", mode, strconv.Itoa(w.calls)}
	}
	return []string{"./loop", w.mode, strconv.Itoa(w.calls)}
}

// record makes the recording that a workload names, unless it exists.
func (b bench) record(w workload) error {
	name := w.command()[0]
	if _, err := os.Stat(b.path(name)); err == nil {
		return nil
	}
	_, err := b.run(gtr(nothing, sampleSeeks, "--save", name), workload{"seek", w.calls})
	return err
}

// errOtherMethod says that a tracer has not said what its contender expects.
var errOtherMethod = errors.New("on this kernel the tracer uses another method")

// A result is one run.
type result struct {
	calls, lost int
	// loop is the time that the whole loop took. steady is the time that it would have taken if every part of it
	// had been as fast as the fastest.
	loop, steady time.Duration
	untraced     time.Duration // steady for a run with no tracer, made just before
	wall         time.Duration
	report       time.Duration // from the loop's end to the last output
	peakKB       int64
}

// run traces a workload with one contender, and checks that its output accounts for the calls.
func (b bench) run(c contender, w workload) (got result, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	saved, _ := filepath.Glob(b.path("out.*"))
	for _, file := range saved {
		_ = os.RemoveAll(file) // Replacing it would count as the tracer's time.
	}
	got, messages, err := b.trace(ctx, c, w)
	switch {
	case err != nil:
		return got, fmt.Errorf("%s: %w\n%s", c.name, err, messages)
	case !strings.Contains(messages, c.says):
		return got, errOtherMethod
	case c.then != nil:
		if _, err := b.execute(ctx, c.then, io.Discard); err != nil {
			return got, fmt.Errorf("reading what %s saved: %w", c.name, err)
		}
	}
	if got.lost, err = c.check.missed(b.path("out"), w.calls); err != nil {
		return got, fmt.Errorf("%s: %w", c.name, err)
	}
	if got.lost < 0 || got.lost > 0 && !c.mayLose || got.lost == w.calls {
		return got, fmt.Errorf("%s accounts for %d of %d calls\n%s", c.name, w.calls-got.lost, w.calls, messages)
	}
	return got, nil
}

// trace runs and times a contender. messages is what it and the loop wrote to standard error.
func (b bench) trace(ctx context.Context, c contender, w workload) (got result, messages string, err error) {
	var stderr, beside bytes.Buffer
	traced, wait := w.command(), func() error { return nil }
	switch w.mode {
	case recorded:
		err = b.record(w)
	case "outside":
		outsider := exec.CommandContext(ctx, traced[0], traced[1:]...)
		outsider.Dir, outsider.Stderr = b.folder, &beside
		err, wait, traced[1] = outsider.Start(), outsider.Wait, "hold"
	}
	if err != nil {
		return got, "", err
	}
	if got, err = b.execute(ctx, c.command(traced), &stderr); err == nil {
		err = wait()
	}
	if got.calls, messages = w.calls, stderr.String(); err != nil || w.mode == recorded {
		return got, messages, err
	}
	var ended int64
	_, times, _ := strings.Cut(beside.String()+messages, "loop: ")
	if _, err := fmt.Sscan(times, &got.loop, &got.steady, &ended); err != nil {
		return got, messages, errors.New("it did not run the loop")
	}
	out, err := os.Stat(b.path("out"))
	if err == nil {
		got.report = out.ModTime().Sub(time.Unix(0, ended))
	}
	return got, messages, err
}

// execute runs a command whose output goes to the file "out", and returns its time and memory.
func (b bench) execute(ctx context.Context, words []string, stderr io.Writer) (got result, err error) {
	// Some file systems flush a file that has been truncated when it is closed, which would count as the tracer's time.
	_ = os.Remove(b.path("out"))
	out, err := os.Create(b.path("out"))
	if err != nil {
		return got, err
	}
	defer func() { _ = out.Close() }()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.folder, out, stderr, time.Second
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return got, err
	}
	return result{wall: time.Since(start), peakKB: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}, nil
}
