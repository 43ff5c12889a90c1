package main

import (
	"context"
	testflag "flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gtr/internal/btgen"
	"gtr/internal/guest"
	"gtr/internal/need"
)

var (
	btPrograms = testflag.Int("bt-programs", 60, "compare this many generated programs with bpftrace")
	btSeed     = testflag.Uint64("bt-seed", 1, "the seed of those programs")
)

// The programs have only begin probes, so they trace nothing.
func TestGeneratedProgramsAgreeWithBpftrace(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("runs on the host, without -short")
	}
	need.Root(t)
	const batchSize = 60 // bpftrace takes long to start, so many programs share a script.
	peer := realBpftrace(t)
	compared, number := 0, 0
	for compared < *btPrograms {
		var numbers []int
		for range batchSize {
			numbers, number = append(numbers, number), number+1
		}
		want, refused := runPrograms(t, numbers, peer...)
		if len(refused) > batchSize/2 {
			t.Fatalf("bpftrace refuses most of the programs: %v", refused)
		}
		for n, why := range refused {
			t.Logf("bpftrace refuses %s\n%s", btgen.Program(*btSeed, n), why)
		}
		numbers = slices.DeleteFunc(numbers, func(n int) bool { return refused[n] != "" })
		// gtr makes one BPF program of all the probes at a site, and the kernel limits its size.
		for some := range slices.Chunk(numbers, batchSize/4) {
			got, refused := runPrograms(t, some, "gtr", "run", "-q", "--no-warnings")
			for _, n := range some {
				if len(want[n]) == 0 || !slices.Equal(got[n], want[n]) {
					t.Errorf("%s\nonly from bpftrace: %q\nonly from gtr: %q %s", btgen.Program(*btSeed, n), without(want[n], got[n]), without(got[n], want[n]), refused[n])
				}
			}
		}
		compared += len(numbers)
	}
	t.Logf("compared %d programs; bpftrace refused %d more", compared, number-compared)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

var refusedLine = regexp.MustCompile(`(?m)^\S*generated\.bt:(\d+):.*`)

// runPrograms runs some as one script, which it tries again without those that the tracer refuses.
func runPrograms(t *testing.T, numbers []int, tracer ...string) (results map[int][]string, refused map[int]string) {
	path := filepath.Join(t.TempDir(), "generated.bt")
	refused = map[int]string{}
	for {
		var script strings.Builder
		for _, n := range numbers {
			if refused[n] == "" {
				script.WriteString(btgen.Program(*btSeed, n))
			}
			script.WriteString("\n")
		}
		if err := os.WriteFile(path, []byte(script.String()+"begin { exit(); }\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		output, err := exec.CommandContext(ctx, tracer[0], append(tracer[1:], path)...).CombinedOutput()
		if cancel(); err == nil {
			return btgen.Results(string(output)), refused
		}
		before := len(refused)
		for _, match := range refusedLine.FindAllStringSubmatch(string(output), -1) {
			if line, _ := strconv.Atoi(match[1]); line <= len(numbers) {
				refused[numbers[line-1]] = match[0]
			}
		}
		switch half := len(numbers) / 2; {
		case len(refused) > before:
		case half == 0:
			return nil, map[int]string{numbers[0]: fmt.Sprintf("%v: %.500s", err, output)}
		default: // The tracer has crashed, or named no line.
			results, refused = map[int][]string{}, map[int]string{}
			for _, part := range [][]int{numbers[:half], numbers[half:]} {
				partResults, partRefused := runPrograms(t, part, tracer...)
				maps.Copy(results, partResults)
				maps.Copy(refused, partRefused)
			}
			return results, refused
		}
	}
}
