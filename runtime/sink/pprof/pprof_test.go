package pprof

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	example "gtr/runtime/sink/internal/exampletest"
	"gtr/runtime/sink/trace"
)

func show(t *testing.T, profiles []*trace.Profile, flags ...string) string {
	var data bytes.Buffer
	name := filepath.Join(t.TempDir(), "x.pprof")
	example.Must(t, Write(&data, example.Run(), 3e9, profiles))
	example.Must(t, os.WriteFile(name, data.Bytes(), 0o600))
	text, _ := example.Read(t, nil, "go", append(append([]string{"tool", "pprof"}, flags...), name)...)
	return text
}

func TestPprofShowsLinesMappingsAndUnits(t *testing.T) {
	sizes := &trace.Profile{Measures: []trace.Measure{{Name: "allocated", Unit: "bytes"}}}
	sizes.Add(nil, []*trace.Location{example.NewCode().Cold}, 3<<20)
	both := []*trace.Profile{example.Profile(), sizes}
	example.Contains(t, show(t, both, "-top", "-lines"),
		"File: program Build ID: 303132333435363738396162636465666768696a Type: cpu Time: 2023-11-14 22:13:20 UTC Duration: 2s",
		"600ms 60.00% 60.00% 600ms 60.00% hot program.c:20 (inline)",
		"200ms 20.00% "+example.Escaped+" program.c:40",
		"0 0% 100% 1000ms 100% main program.c:10")
	example.Contains(t, show(t, both, "-top", "-sample_index=allocated"), "3MB 100% 100% 3MB 100% cold")
	example.Contains(t, show(t, both, "-tags"), "comm:", "program")
}

func TestEmptyProfile(t *testing.T) {
	example.Contains(t, show(t, nil, "-raw"), "samples/count")
}
