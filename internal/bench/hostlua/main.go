// Command hostlua times host code on the Lua programs in testdata, beside lua5.4 and beside
// gopher-lua alone, and prints the table in docs/performance.md. Run it from the project's root.
//
// The programs in testdata/first were written before gtr was tuned, and those in testdata/second
// afterwards. Each starts with a comment that names its row.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

var (
	gtr    = flag.String("gtr", "", "the gtr to time; by default it is built")
	only   = flag.String("run", "", "time only the programs whose path matches this regular expression")
	rounds = flag.Int("rounds", 3, "how often to run each program; the fastest run counts")
	gopher = flag.Bool("gopher", true, "time gopher-lua alone too")
	alone  = flag.String("alone", "", "run this file in gopher-lua alone, and exit")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := compare
	if *alone != "" {
		run = func() error { return lua.NewState().DoFile(*alone) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func compare() error {
	if *gtr == "" {
		directory, err := os.MkdirTemp("", "hostlua")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(directory) }()
		*gtr = filepath.Join(directory, "gtr")
		if output, err := exec.Command("go", "build", "-o", *gtr, "./cmd/gtr").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	selected, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	fmt.Println("| Program | `lua5.4`, ms | gtr, times that | gopher-lua alone, times that |\n|---|---|---|---|")
	for _, set := range []string{"first", "second"} {
		paths, _ := filepath.Glob("internal/bench/hostlua/testdata/" + set + "/*.lua")
		if err := compareSet(set, slices.DeleteFunc(paths, func(path string) bool { return !selected.MatchString(path) })); err != nil {
			return err
		}
	}
	return nil
}

func compareSet(set string, paths []string) error {
	var ours, theirs []float64
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		commands := [][]string{{"lua5.4", path}, {*gtr, "run", path}}
		if *gopher {
			commands = append(commands, []string{os.Args[0], "-alone", path})
		}
		times, err := fastest(commands)
		if err != nil {
			return err
		}
		title, _, _ := strings.Cut(strings.TrimPrefix(string(source), "-- "), "\n")
		ours, theirs = append(ours, times[1]/times[0]), append(theirs, times[2]/times[0])
		fmt.Printf("| %s | %.0f | %.1f | %.1f |\n", title, 1000*times[0], times[1]/times[0], times[2]/times[0])
	}
	if len(paths) > 0 {
		fmt.Printf("| **geometric mean of the %s set** | | **%.2f** | **%.2f** |\n", set, geometricMean(ours), geometricMean(theirs))
	}
	return nil
}

// fastest runs the commands in turn, and returns the shortest time of each in seconds. They must all
// print the same.
func fastest(commands [][]string) (times [3]float64, err error) {
	var want []byte
	for round := range *rounds {
		for i, words := range commands {
			command := exec.Command(words[0], words[1:]...)
			command.Stderr = os.Stderr
			start := time.Now()
			got, err := command.Output()
			if took := time.Since(start).Seconds(); round == 0 || took < times[i] {
				times[i] = took
			}
			if want == nil {
				want = got
			}
			if err != nil {
				return times, fmt.Errorf("%q: %w", words, err)
			} else if !bytes.Equal(got, want) {
				return times, fmt.Errorf("%q prints %q, but lua5.4 prints %q", words, got, want)
			}
		}
	}
	return times, nil
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}
