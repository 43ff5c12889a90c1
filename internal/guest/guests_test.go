package guest

import (
	"bytes"
	"flag"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	all   = flag.Bool("all", false, "run every test that uses the kernel in every guest, not only the core")
	dwarf = flag.Bool("dwarf", false, "run the tests that need each kernel's debug package, a download of 300 MB or more")
)

// suites returns the packages whose tests depend on the kernel or the architecture. Without -all they run with
// -short, which selects a core set and the tests that can run only in a guest.
func suites(k Kernel) []Suite {
	flags := []string{"-test.timeout=0"}
	if !*all {
		flags = append(flags, "-test.short")
	}
	// 6.12 lies between two guests that run the whole core, so it adds only its own ways to attach.
	if k.Name == "6.12" && !*all {
		return []Suite{{"gtr/runtime/linux/kernel", flags}, {"gtr/runtime/site", flags}, {"gtr/cmd/gtr", append(flags, "-test.run=^TestKernel$/(kinds|wildcards|arguments|spans)")}}
	}
	if k.Arch == "arm64" && !*all { // These are slow, and the same on both architectures.
		flags = append(flags, "-test.skip=^TestKernel$/(iterators|namespace|bpftrace-command)")
	}
	var list []Suite
	for _, pkg := range []string{"runtime/linux/kernel", "runtime/site", "runtime/bpf/loader", "compiler/internal/bpf", "internal/probegen", "cmd/gtr"} {
		list = append(list, Suite{"gtr/" + pkg, flags})
	}
	return list
}

func machine(k Kernel) Machine {
	m := Machine{
		Kernel:  k,
		Modules: []string{"loop", "xfs"},
		Files:   map[string]string{"/src/gtr/docs": "../../docs", "/src/gtr/README.md": "../../README.md"},
		Timeout: 25 * time.Minute,
	}
	if k == Kernels()[0] { // It runs the manual's commands.
		m.Programs = []Program{{Package: "gtr/docs/demo"}}
	}
	if *all {
		m.Timeout = time.Hour
	}
	for _, tool := range []string{"strace", "lua5.4"} {
		if _, err := exec.LookPath(tool); err == nil && k.Arch == runtime.GOARCH {
			m.Tools = append(m.Tools, tool)
		}
	}
	return m
}

func eachGuest(t *testing.T, test func(*testing.T, Kernel)) {
	if testing.Short() {
		t.Skip("-short leaves out the guests")
	}
	for _, k := range Kernels() {
		t.Run(k.Name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

func TestGuests(t *testing.T) {
	eachGuest(t, func(t *testing.T, k Kernel) { machine(k).Test(t, suites(k)...) })
}

func TestDWARF(t *testing.T) {
	if !*dwarf {
		t.Skip("needs -dwarf")
	}
	eachGuest(t, func(t *testing.T, k Kernel) {
		m := Machine{Kernel: k, Modules: []string{"loop"}, Debug: true, Timeout: time.Hour}
		m.Test(t, Suite{"gtr/cmd/gtr", []string{"-test.run=TestKernel/dwarf", "-test.timeout=0"}})
	})
}

func TestCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the guests")
	}
	var stdout, stderr bytes.Buffer
	m := Machine{Kernel: Kernels()[0], Files: map[string]string{"given": "kernels.go"}, Modules: []string{"dummy"}, Stdout: &stdout, Stderr: &stderr}
	m.Kernel.Require(t)
	status, err := m.Run(t.Context(), `echo $GTR_GUEST; grep -o '^package .*' given; grep -o ^dummy /proc/modules; echo aside >&2; exit 3`)
	if err != nil || status != 3 || stdout.String() != "6.1\npackage guest\ndummy\n" || stderr.String() != "aside\n" {
		t.Errorf("status %d, error %v, stdout %q, stderr %q", status, err, &stdout, &stderr)
	}
	if _, err := m.Run(t.Context(), "echo c > /proc/sysrq-trigger"); err == nil || !strings.Contains(err.Error(), "Kernel panic") {
		t.Errorf("a crash of the guest's kernel gives %v", err)
	}
}
