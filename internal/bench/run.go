package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A workload is what the traced program, testdata/loop.c, does: its mode, and how many calls it makes.
type workload struct {
	mode  string
	calls int
}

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
	traced := []string{"./loop", w.mode, strconv.Itoa(w.calls)}
	var stderr, beside bytes.Buffer
	wait := func() error { return nil }
	if w.mode == "outside" {
		outsider := exec.CommandContext(ctx, traced[0], traced[1:]...)
		outsider.Dir, outsider.Stderr = b.folder, &beside
		if err := outsider.Start(); err != nil {
			return got, err
		}
		wait, traced[1] = outsider.Wait, "hold"
	}
	cmd := b.command(ctx, c.command(traced))
	cmd.Stderr = &stderr
	start := time.Now()
	err = cmd.Run()
	got = result{calls: w.calls, wall: time.Since(start)}
	if err != nil {
		cancel()
	}
	if err = errors.Join(err, wait()); err != nil {
		return got, fmt.Errorf("%s: %w\n%s", c.name, err, &stderr)
	}
	got.peakKB = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss

	var ended int64
	_, times, _ := bytes.Cut(append(beside.Bytes(), stderr.Bytes()...), []byte("loop: "))
	if _, err := fmt.Sscan(string(times), &got.loop, &got.steady, &ended); err != nil {
		return got, fmt.Errorf("%s did not run the loop: %s", c.name, &stderr)
	}
	out, err := os.Stat(b.path("out"))
	if err != nil {
		return got, err
	}
	got.report = out.ModTime().Sub(time.Unix(0, ended))
	if c.then != nil {
		if err := b.command(ctx, c.then).Run(); err != nil {
			return got, fmt.Errorf("reading what %s saved: %w", c.name, err)
		}
	}
	got.lost, err = c.check.missed(b.path("out"), w.calls)
	if err != nil {
		return got, fmt.Errorf("%s: %w", c.name, err)
	}
	if got.lost < 0 || got.lost > 0 && !c.mayLose {
		return got, fmt.Errorf("%s accounts for %d of %d calls\n%s", c.name, w.calls-got.lost, w.calls, &stderr)
	}
	return got, nil
}

// command returns a command whose output goes to the file "out". It runs in a private mount namespace with tracefs
// mounted, which bpftrace and perf need.
func (b bench) command(ctx context.Context, words []string) *exec.Cmd {
	const mounted = `mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@" >out`
	_ = os.Remove(b.path("out")) // Truncating a large old file would count as the tracer's time.
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", mounted, "sh"}, words...)...)
	cmd.Dir, cmd.SysProcAttr = b.folder, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return cmd
}
