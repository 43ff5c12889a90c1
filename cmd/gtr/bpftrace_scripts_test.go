package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	subprocess "gtr/internal/command"
	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/internal/peers"
)

// realBpftrace returns the words that run bpftrace itself, with the tracefs that it needs in a mount namespace of its own.
func realBpftrace(t *testing.T) []string {
	const withTracefs = `[ -d /sys/kernel/tracing/events ] || mount -t tracefs none /sys/kernel/tracing; exec "$0" "$@"`
	return []string{"unshare", "-m", "sh", "-c", withTracefs, filepath.Join(peers.Need(t, "bpftrace").Bin(), "bpftrace"), "-q", "--no-warnings"}
}

// Each script must print the same under bpftrace, under gtr, and as the Lua that gtr convert makes of it. The scripts probe
// only a program that the test builds.
func TestScriptsAgreeWithBpftrace(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("runs on the host, without -short")
	}
	need.Root(t)
	peer := realBpftrace(t)
	sources, _ := filepath.Abs("testdata/bpftrace")
	scripts, _ := filepath.Glob(filepath.Join(sources, "*.bt"))
	if len(scripts) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, script := range scripts {
		t.Run(stem(script), func(t *testing.T) {
			t.Parallel()
			// bpftrace's uprobes fire in every process, so each script has a copy of the program.
			folder := t.TempDir()
			run := func(words ...string) string { return standardOutput(t, folder, words) }
			run(need.Tool(t, "gcc"), "-g", "-o", "shop", filepath.Join(sources, "shop.c"))
			lua := run("gtr", "convert", script)
			if err := os.WriteFile(filepath.Join(folder, "converted.lua"), []byte(lua), 0o644); err != nil {
				t.Fatal(err)
			}
			source, _ := os.ReadFile(script)
			for line := range strings.Lines(string(source)) {
				if _, comment, has := strings.Cut(line, "// "); has && !strings.Contains(lua, comment) {
					t.Errorf("the Lua lacks the comment %q", comment)
				}
			}
			for _, format := range []string{"text", "json"} {
				want := run(slices.Concat(peer, []string{"-f", format, "-c", "./shop", script})...)
				if strings.TrimSpace(want) == "" {
					t.Fatal("bpftrace prints nothing")
				}
				for _, words := range [][]string{{script, "-c", "./shop"}, {"converted.lua", "--", "./shop"}} {
					got := run(slices.Concat([]string{"gtr", "run", "-q", "-f", format}, words)...)
					// A converted script always says how many probes it has.
					if first, rest, _ := strings.Cut(got, "\n"); strings.Contains(first, "attached_probes") {
						got = rest
					}
					if got != want {
						t.Errorf("%s as %s gives\n%s\nand bpftrace\n%s", words[0], format, got, want)
					}
				}
			}
		})
	}
}

func standardOutput(t *testing.T, folder string, words []string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = folder
	output, err := subprocess.Output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return output
}
