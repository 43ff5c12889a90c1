package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"gtr/internal/need"
)

// raceWatch runs the tests, and fails if any gtr that they started had a data race. It collects the race detector's
// reports from files. The exit status is not enough, because many tests expect gtr to fail anyway.
type raceWatch struct{ *testing.M }

func (m raceWatch) Run() int {
	need.NoDebugServers()
	if !underRaceDetector {
		return m.M.Run()
	}
	folder, err := os.MkdirTemp("", "gtr-races-")
	defer func() { _ = os.RemoveAll(folder) }()
	// Some tests run gtr as another user.
	if err = errors.Join(err, os.Chmod(folder, os.ModeSticky|0o777), os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(folder, "race"))); err != nil {
		fmt.Println(err)
		return 1
	}
	status := m.M.Run()
	reports, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, report := range reports {
		text, _ := os.ReadFile(report)
		fmt.Printf("FAIL: a program that the tests ran has had a data race:\n%s", text)
		status = 1
	}
	return status
}
