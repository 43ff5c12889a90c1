// Bench compares gtr with the current bpftrace, perf, strace and libbpf-tools, and with the minimal tracer in floor,
// and prints the tables of docs/performance.md. They take turns tracing the same small C program, and every run's
// output is checked. It needs root, gcc, curl, Debian's python3, a JDK and <sys/sdt.h>, and gets the peers through package peers. It runs gtr as a
// command, and imports only the table of system calls from it.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"gtr/internal/need"
	"gtr/internal/peers"
)

// A bench is one run of the benchmark.
type bench struct {
	folder string // has the programs, and is where they run
	rounds int
	wanted *regexp.Regexp
	peers  bool
	// earlier has the runs so far.
	earlier map[job][]result
}

const defaultRounds = 5

func main() {
	rounds := flag.Int("rounds", defaultRounds, "take the median of this many runs")
	only := flag.String("run", "", "measure only the rows that match")
	withPeers := flag.Bool("peers", true, "run the peers too")
	flag.Parse()
	log.SetFlags(0)
	need.NoDebugServers()
	wanted, err := regexp.Compile(*only)
	if err == nil {
		err = bench{rounds: max(*rounds, 1), wanted: wanted, peers: *withPeers, earlier: map[job][]result{}}.all()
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
	if err := cmp.Or(b.build(), usePeers(), mountTracefs()); err != nil {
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
		{"cp", "internal/bench/testdata/loop.py", b.folder},
		{"javac", "-d", b.folder, "internal/bench/testdata/Loop.java"},
	} {
		if text, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s, which must run in the tree's top folder: %w\n%s", words[0], err, text)
		}
	}
	return syscall.Mkfifo(b.path("gate"), 0o600)
}

// usePeers puts the peers first on PATH, and names their versions.
func usePeers() error {
	for _, name := range []string{"bpftrace", "perf", "strace", "libbpf-tools"} {
		peer, err := peers.Fetch(name)
		if err = cmp.Or(err, os.Setenv("PATH", peer.Bin()+":"+os.Getenv("PATH"))); err != nil {
			return err
		}
		if text, err := exec.Command(name, "--version").Output(); err == nil {
			version, _, _ := strings.Cut(string(text), "\n")
			log.Print(version)
		}
	}
	return nil
}

// mountTracefs mounts tracefs, which bpftrace and perf need. It does so in a mount namespace of the calling thread's
// own, which the commands that this goroutine starts from now on inherit.
func mountTracefs() error {
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		return fmt.Errorf("the benchmark needs root: %w", err)
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	if _, err := os.Stat("/sys/kernel/tracing/events"); err == nil {
		return nil
	}
	return syscall.Mount("none", "/sys/kernel/tracing", "tracefs", 0, "")
}

func (b bench) path(name string) string { return filepath.Join(b.folder, name) }
