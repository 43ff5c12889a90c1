package probegen_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gtr/internal/guest"
)

var planting = flag.Bool("planted", false, "build a compiler with each planted bug, and check that the trial catches it")

// Each bug is a small mistake that still compiles, and that most programs never notice.
var bugs = []struct{ name, file, right, wrong string }{
	{"division rounds toward zero", "lower/arithmetic.go", "p.Immediate(ssa.OpSub, divisor, 1)", "p.Const(0)"},
	{"a shift by 64 keeps the value", "lower/arithmetic.go", "ssa.OpULt, count, 64", "ssa.OpULe, count, 64"},
	{"strings of unlike lengths may be equal", "lower/compare.go", "p.Binary(ssa.OpXor, a.word, b.word), p.Binary(ssa.OpXor, a.cut", "p.Const(0), p.Binary(ssa.OpXor, a.cut"},
	{"a counted loop misses its last turn", "sema/for.go", "c.test(OpEqual, at, number, intNode(count))", "c.test(OpEqual, at, number, intNode(count-1))"},
	{"a comparison overflows", "ssa/compare.go", "op == OpLt && difference == x", "op == OpLt"},
	{"a cycle of moves loses a value", "bpf/operands.go", "first.from = inRegister(spare)", ""},
	{"a slot is reused during a loop", "bpf/analyze.go", "sl.life.to = f.steps.to", "_ = f"},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	if guest.Current() != "" {
		t.Skip("a guest has no sources")
	}
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			file, err := filepath.Abs(filepath.Join("../../compiler/internal", bug.file))
			must(t, err)
			source, err := os.ReadFile(file)
			must(t, err)
			if n := strings.Count(string(source), bug.right); n != 1 {
				t.Fatalf("%s has %q %d times: plant this bug anew", bug.file, bug.right, n)
			}
			if !*planting {
				t.Skip("its place is still there; -planted builds and tries it")
			}
			planted, overlay := filepath.Join(t.TempDir(), "planted.go"), filepath.Join(t.TempDir(), "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {file: planted}})
			must(t, err)
			must(t, os.WriteFile(overlay, replace, 0o600))
			must(t, os.WriteFile(planted, []byte(strings.Replace(string(source), bug.right, bug.wrong, 1)), 0o600))
			output, _ := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-run", "ProbesDo", ".", "-first-failure").CombinedOutput()
			caught := regexp.MustCompile(`seed \d+: the kernel differs`).Find(output)
			if caught == nil {
				t.Fatalf("no program gave a wrong answer:\n%s", output)
			}
			t.Logf("%s", caught)
		})
	}
}
