// Bench compares gtr with bpftrace, perf and the minimal tracer in floor, and prints the tables of
// docs/performance.md. They take turns tracing the same small C program, and every run's output is checked. It
// needs root, gcc, bpftrace and perf. It runs gtr as a command, and imports only the table of system calls from it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
)

// A bench is one run of the benchmark.
type bench struct {
	folder string // has the programs, and is where they run
	rounds int
	wanted *regexp.Regexp
	peers  bool
}

func main() {
	rounds := flag.Int("rounds", 5, "take the median of this many runs")
	only := flag.String("run", "", "measure only the rows that match")
	peers := flag.Bool("peers", true, "run bpftrace and perf too")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err == nil {
		err = bench{rounds: max(*rounds, 1), wanted: wanted, peers: *peers}.all()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b bench) all() (err error) {
	if b.folder, err = os.MkdirTemp("", "gtr-bench"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.folder) }()
	if err := b.build(); err != nil {
		return err
	}
	if err := b.compare(); err != nil {
		return err
	}
	return b.grow()
}

func (b bench) build() error {
	for _, words := range [][]string{
		{"go", "build", "-o", b.folder, "./cmd/gtr", "./internal/bench/floor"},
		{"gcc", "-O2", "-no-pie", "-fno-omit-frame-pointer", "-o", b.path("loop"), "internal/bench/testdata/loop.c"},
	} {
		if text, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s, which must run in the tree's top folder: %w\n%s", words[0], err, text)
		}
	}
	return syscall.Mkfifo(b.path("gate"), 0o600)
}

func (b bench) path(name string) string { return filepath.Join(b.folder, name) }
