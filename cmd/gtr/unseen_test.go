package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gtr/internal/guest"
)

// TestEveryToolSaysThatItSawNothing runs each tool on a cgroup that has no tasks.
func TestEveryToolSaysThatItSawNothing(t *testing.T) {
	if !*everywhere {
		t.Skip("needs -all")
	}
	if guest.Current() == "" {
		m := guest.Machine{
			Kernel: guest.Newest(), Modules: []string{"raid1"}, Files: map[string]string{"/stand-in": buildStandIn(t, "gcc")}, Timeout: time.Hour,
		}
		m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^" + t.Name() + "$", "-all", "-test.timeout=0"}})
		return
	}
	root := t.TempDir()
	if err := unix.Mount("none", root, "cgroup2", 0, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(root, 0) })
	// The kernel gives cgroups their state for perf events only once some controller has been enabled.
	if err := os.WriteFile(filepath.Join(root, "cgroup.subtree_control"), []byte("+pids"), 0); err != nil {
		t.Fatal(err)
	}
	empty := filepath.Join(root, "empty")
	if err := os.Mkdir(empty, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(empty) })

	// Two are about the whole machine, and one needs a command.
	takeNoCgroup := []string{"loads", "writeback", "inject"}
	for _, name := range builtInTools(t) {
		if slices.Contains(takeNoCgroup, name) {
			continue
		}
		text, err := briefRun(name, "--cgroup", empty).CombinedOutput()
		if err != nil || !strings.Contains(string(text), "gtr: "+name+" saw nothing to report in the cgroup") {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}
