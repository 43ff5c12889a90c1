package main

// These tests check that what users kept from an earlier release still works: their
// copies of the tools, and their recordings. The release's files are frozen in testdata.

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

const firstRelease = "testdata/release-0.1.0"

func TestRecordingOfFirstRelease(t *testing.T) { runScripts(t, firstRelease) }

// TestToolsOfFirstRelease runs the tools' own test scripts with the release's tools in
// GTR_PATH, where they take the place of the built-in ones. The scripts that need a
// guest are run by TestToolsInGuests. A script with the line "# since 0.1.0" is about
// behaviour that the tools gained after the release, and is left out.
func TestToolsOfFirstRelease(t *testing.T) {
	findCauses(t)
	tools := unpackToolsOfFirstRelease(t)

	scripts := t.TempDir()
	files, _ := filepath.Glob(filepath.Join(toolsFolder, "*.txtar"))
	for _, file := range files {
		script, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		// The script "test" is about gtr test, and "transfers" is newer than the release.
		if stem(file) == "test" || stem(file) == "transfers" || slices.Contains(strings.Split(string(script), "\n"), "# since 0.1.0") {
			continue
		}
		script = append([]byte("env GTR_PATH='"+tools+"':$GTR_PATH\n"), script...)
		if err := os.WriteFile(filepath.Join(scripts, filepath.Base(file)), script, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	runScripts(t, scripts)
}

// unpackToolsOfFirstRelease returns a folder with the tools, once it has checked that
// gtr prefers every one of them to its own.
func unpackToolsOfFirstRelease(t *testing.T) (folder string) {
	archive, err := txtar.ParseFile(filepath.Join(firstRelease, "tools.txt"))
	if err != nil {
		t.Fatal(err)
	}
	folder = t.TempDir()
	if err := txtar.Write(archive, folder); err != nil {
		t.Fatal(err)
	}
	list := exec.CommandContext(t.Context(), "gtr", "tools")
	list.Env = append(os.Environ(), "GTR_PATH="+folder)
	text, err := list.CombinedOutput()
	if found := strings.Count(string(text), "(in "+folder+")"); err != nil || found != 60 {
		t.Fatalf("gtr tools takes %d of the 60 tools from GTR_PATH: %v\n%s", found, err, text)
	}
	return folder
}
