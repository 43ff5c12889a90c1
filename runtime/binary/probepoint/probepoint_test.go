package probepoint

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gtr/internal/need"
	"gtr/runtime/binary/symbol"
)

const source = `
#include <stdlib.h>
#define KEPT __attribute__((noipa))
volatile int sink;
int (*pointer)(int), (*pointers[4])(int);
KEPT int leaf(int n) { return n + 1; }
KEPT int tail(int n) { return leaf(n * 2); }
KEPT int by_pointer(int n) { return pointer(n); }
KEPT int by_table(int n) { return pointers[n](n); }
KEPT void to_library(void *p) { free(p); }
KEPT void sometimes(void *p) { if (sink) free(p); }
KEPT void never(void) { abort(); }
KEPT int choose(int n) {
	switch (n) {
	case 0: sink++; break; case 1: sink--; break; case 2: sink *= 3; break; case 3: sink ^= 5; break;
	case 4: sink |= 9; break; case 5: sink &= 6; break; case 6: sink /= 7; break; case 7: sink %= 9; break;
	case 8: sink <<= 2; break; case 9: sink >>= 1; break; case 10: sink = ~sink; break; case 11: sink = -sink; break;
	}
	return sink;
}
KEPT void spin(volatile int *flag) { while (*flag); }
int main(void) { return 0; }
`

func build(t *testing.T, compiler string, flags ...string) *symbol.Binary {
	return buildFrom(t, source, compiler, flags...)
}

func buildFrom(t *testing.T, source, compiler string, flags ...string) *symbol.Binary {
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path+".c", []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	if text, err := exec.Command(need.Tool(t, compiler), append(flags, "-O2", "-o", path, path+".c")...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	data, _ := os.ReadFile(path)
	b, err := symbol.ParseBinary(data, path)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestReturns(t *testing.T) {
	for _, command := range [][]string{
		{"x86_64-linux-gnu-gcc"},
		{"x86_64-linux-gnu-gcc", "-no-pie", "-fno-pie"},
		{"x86_64-linux-gnu-gcc", "-fcf-protection", "-fno-plt"},
		{"aarch64-linux-gnu-gcc"},
		{"aarch64-linux-gnu-gcc", "-mbranch-protection=standard"},
	} {
		b := build(t, command[0], command[1:]...)
		way := func(name string, throws bool) string {
			r, err := ChooseReturns(b, b.Linked(name)[0], b.Linked(name)[0].Address, func() bool { return throws })
			switch {
			case err != nil:
				return err.Error()
			case r.Uretprobes != nil && r.Instructions != nil:
				return "both"
			case r.Uretprobes != nil:
				return "uretprobe"
			case r.Early != "":
				return "ends at " + r.Early
			case r.Shared:
				return "shared"
			}
			return "own"
		}
		for name, want := range map[string][2]string{
			"sometimes": {"both", "both"}, "leaf": {"own", "own"}, "choose": {"own", "own"}, "tail": {"shared", "shared"},
			"by_pointer": {"uretprobe", "ends at a function pointer"}, "by_table": {"uretprobe", "ends at a function pointer"},
			"to_library": {"uretprobe", "uretprobe"}, "never": {"it never returns", "it never returns"},
		} {
			if got := [2]string{way(name, false), way(name, true)}; got != want {
				t.Errorf("%v: %s: got %q, want %q", command, name, got, want)
			}
		}
		if to := findExits(b, b.Linked("to_library")[0]).TailCalls; len(to) != 1 || to[0].To != "free" {
			t.Errorf("%v: to_library leaves by %+v", command, to)
		}
	}
}

func TestEntryAvoidsALoopAfterTheLandingMark(t *testing.T) {
	b := build(t, "x86_64-linux-gnu-gcc", "-fcf-protection", "-falign-loops=1")
	for name, want := range map[string]uint64{"leaf": endbrSize, "spin": 0} {
		f := b.Linked(name)[0]
		if got, err := Entry(b, f); err != nil || got-f.Address != want {
			t.Errorf("%s is probed at +%d: %v", name, got-f.Address, err)
		}
	}
}
