// Package shortagetest lets a test run code in a process that can open no more files.
package shortagetest

import (
	"strings"
	"syscall"
	"testing"
)

// ExpectReport calls run while no descriptor can be opened, and fails the test unless run's
// error names that as the cause. The limit is the whole process's, so the test must not be
// parallel.
func ExpectReport(t *testing.T, name string, run func() error) {
	t.Helper()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	got := run()
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if got == nil || !strings.Contains(got.Error(), syscall.EMFILE.Error()) {
		t.Errorf("%s: with no descriptors left, got %v", name, got)
	}
}
