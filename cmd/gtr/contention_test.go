package main

// The contention suite runs in the newest guest, whose kernel preempts BPF programs.

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gtr/internal/guest"
	"gtr/internal/need"
)

const (
	contentionFolder = "testdata/contention"
	// contend is the path of the load program. It exists only in the guest that TestContention boots.
	contend = guest.BinDir + "/contend"
)

// A contendedSite is a kind of site, and the action of contend.c that fires it.
type contendedSite struct {
	name, action string
	pairs        bool
	// extra says that another site is attached in the same way, so only -all runs this one.
	extra bool
}

func contendedSites() []contendedSite {
	return []contendedSite{
		{"syscall:lseek", "seek", true, false},
		{"sysret:lseek", "seek", false, false},
		{"tracepoint:raw_syscalls:sys_enter", "seek", false, true},
		{"rawtracepoint:sys_enter", "seek", false, false},
		{"kernel:shmem_file_llseek", "seek", true, false},
		{"kprobe:shmem_file_llseek", "seek", true, true},
		{"kretprobe:shmem_file_llseek", "seek", false, true},
		{"fentry:shmem_file_llseek", "seek", true, false},
		{"fexit:shmem_file_llseek", "seek", false, true},
		{"uprobe:" + contend + ":identity", "call", true, false},
		{"uretprobe:" + contend + ":identity", "call", false, true},
		{"usdt:" + contend + ":contend:act", "call", false, true},
		{"software:page-faults", "fault", false, false},
		{"watchpoint:0x10000008:8:w", "write", false, true},
	}
}

func (s contendedSite) works() []string {
	works := []string{"count", "string", "stack", "event", "sample"}
	if s.pairs {
		works = append(works, "span")
	}
	return works
}

// A load is what the machine does during a run.
type load struct {
	processes  int
	preemption string
	// These add a real-time task that wakes every 2 ms, busy processes outside the scope, and a drain every 20 ms.
	waker, outsiders, drain bool
}

func (l load) String() string {
	name := fmt.Sprintf("%d-%s", l.processes, l.preemption)
	for i, on := range []bool{l.waker, l.outsiders, l.drain} {
		if on {
			name += []string{"-waker", "-outsiders", "-drain"}[i]
		}
	}
	return name
}

func TestContention(t *testing.T) {
	if _, err := os.Stat(contend); guest.Current() == "" || err != nil {
		bootForContention(t)
		return
	}
	if err := unix.Mount("debugfs", "/sys/kernel/debug", "debugfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	heaviest := []load{{64, "full", true, true, true}, {8, "lazy", true, true, true}, {8, "full", true, true, true}, {64, "lazy", true, true, true}}
	for i, site := range contendedSites() {
		kind, _, _ := strings.Cut(site.name, ":")
		run := func(l load, works ...string) {
			t.Run(fmt.Sprintf("%s/%s/%s", kind, strings.Join(works, "+"), l), func(t *testing.T) { checkExact(t, site, l, works) })
		}
		if *everywhere || !site.extra {
			run(heaviest[i%len(heaviest)], site.works()...)
		}
		if !*everywhere {
			continue
		}
		for j, l := range heaviest {
			for _, work := range site.works() {
				run(l, work)
			}
			// One disturbance may hide the effect of another, so also try each one alone, and a run with none.
			alone := (i + j) % len(heaviest)
			run(load{l.processes, l.preemption, alone == 0, alone == 1, alone == 2}, site.works()...)
		}
	}
	scripts, _ := filepath.Glob(contentionFolder + "/*.txtar")
	for _, script := range scripts {
		t.Run(stem(script), func(t *testing.T) { runFiles(t, []string{script}) })
	}
}

func bootForContention(t *testing.T) {
	if testing.Short() || runtime.GOARCH != "amd64" {
		t.Skip("needs an x86-64 host, and no -short")
	}
	t.Parallel()
	program := filepath.Join(t.TempDir(), "contend")
	if text, err := exec.Command(need.Tool(t, "gcc"), "-O2", "-static", "-o", program, contentionFolder+"/contend.c").CombinedOutput(); err != nil {
		need.Missing(t, "gcc to build a static program with <sys/sdt.h>: %s", text)
	}
	m := guest.Machine{Kernel: guest.Newest(), Files: map[string]string{contend: program}, Modules: []string{"xfs"}, Timeout: 2 * timeLimit}
	flags := []string{"-test.run=^TestContention$", "-test.timeout=0"}
	if *everywhere {
		m.Timeout, flags = 2*time.Hour, append(flags, "-all")
	}
	m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: flags})
}

func checkExact(t *testing.T, site contendedSite, l load, works []string) {
	const firings = 12800
	if err := os.WriteFile("/sys/kernel/debug/sched/preempt", []byte(l.preemption), 0); err != nil {
		t.Fatal(err)
	}
	beside := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), contend, args...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if _ = cmd.Wait(); cmd.ProcessState.Exited() {
				t.Errorf("%s ended by itself", cmd)
			}
		})
	}
	if l.waker {
		beside(site.action, "waker")
	}
	if l.outsiders {
		beside(site.action, "2", "0")
	}
	words := slices.Concat([]string{"run", "-q", contentionFolder + "/exact.lua", "--site", site.name}, works)
	if l.drain {
		words = append(words, "--drain")
	}
	calls := firings / l.processes
	ctx, cancel := context.WithTimeout(t.Context(), timeLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "gtr", append(words, "--", contend, site.action, fmt.Sprint(l.processes), fmt.Sprint(calls))...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()

	sumTo := func(n int) int { return n * (n + 1) / 2 }
	want := ""
	for _, work := range works {
		want += fmt.Sprintf("%s: %d firings, sum %d, 0 wrong\n", work, firings, 1_000_000*calls*sumTo(l.processes)+l.processes*sumTo(calls))
	}
	if err != nil || stdout.String() != want || stderr.Len() > 0 {
		t.Errorf("%v\n%s%swant\n%s", err, &stdout, &stderr, want)
	}
}
