package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The scripts share the files beside them, which they reach by $GTR_PATH/../outputs.
// They also have the program pprof.
func TestOutputs(t *testing.T) {
	// Scripts have no home, and without its cache go builds the tool at each use.
	folder := t.TempDir()
	wrapper := fmt.Sprintf("#!/bin/sh\nHOME=%q GOCACHE=%q exec go tool pprof \"$@\"\n", os.Getenv("HOME"), os.Getenv("GOCACHE"))
	if err := os.WriteFile(filepath.Join(folder, "pprof"), []byte(wrapper), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", os.Getenv("PATH")+":"+folder)
	runScripts(t, "testdata/outputs")
}
