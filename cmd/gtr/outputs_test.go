package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// TestOutputs runs scripts that share the other files in their folder, which they find at $GTR_PATH/../outputs. It
// also gives them a program named pprof.
func TestOutputs(t *testing.T) {
	// Test scripts have no home folder. Without its cache, go would rebuild pprof at each use.
	folder := t.TempDir()
	wrapper := fmt.Sprintf("#!/bin/sh\nHOME=%q GOCACHE=%q exec go tool pprof \"$@\"\n", os.Getenv("HOME"), os.Getenv("GOCACHE"))
	if err := os.WriteFile(filepath.Join(folder, "pprof"), []byte(wrapper), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", os.Getenv("PATH")+":"+folder)
	runScripts(t, "testdata/outputs")
}
