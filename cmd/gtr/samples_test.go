package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gtr/internal/guest"
)

// TestSamples runs scripts that find the other files in their folder at $GTR_PATH/../samples.
func TestSamples(t *testing.T) { runScripts(t, "testdata/samples") }

func TestTheManualShowsTheJobsThatAreTested(t *testing.T) {
	manual, err := os.ReadFile("../../docs/samples.md")
	if err != nil && guest.Current() != "" {
		t.Skip("this guest was not given the manual")
	}
	jobs, _ := filepath.Glob("testdata/samples/jobs/*.lua")
	if err != nil || len(jobs) == 0 {
		t.Fatalf("%d jobs; %v", len(jobs), err)
	}
	for _, job := range jobs {
		if code, err := os.ReadFile(job); err != nil || !strings.Contains(string(manual), "\n"+string(code)+"```\n") {
			t.Errorf("docs/samples.md does not have %s as it stands", job)
		}
	}
}
