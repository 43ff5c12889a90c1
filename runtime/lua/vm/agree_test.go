package vm_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/internal/need"
	"gtr/runtime/lua/vm"
)

func TestScriptsPrintWhatLuaPrints(t *testing.T) {
	paths, err := filepath.Glob("testdata/agree/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { compareWithLua(t, path) })
	}
}

func compareWithLua(t *testing.T, path string) {
	want, err := exec.CommandContext(t.Context(), need.Tool(t, "lua5.4"), "-E", path).CombinedOutput()
	if err != nil {
		t.Fatalf("lua5.4: %v\n%s", err, want)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, vm.Options{})
	if _, err := m.runFile(diag.NewFile(path, string(source))); err != nil {
		t.Fatal(err)
	}
	gotLines, wantLines := strings.Split(m.output.String(), "\n"), strings.Split(string(want), "\n")
	if len(gotLines) != len(wantLines) {
		t.Errorf("%d lines, want %d", len(gotLines), len(wantLines))
	}
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("line %d\n   gtr: %s\nlua5.4: %s", i+1, gotLines[i], wantLines[i])
		}
	}
}
