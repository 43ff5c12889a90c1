package symbol

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/internal/need"
)

// The files of these tests are sound, but are built in less usual ways.

func sourceFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDebugLinkWithTheProgramsOwnName(t *testing.T) {
	path := compile(t, "gcc", "-g", "-Wl,--build-id", sourceFile(t, "main.c", "int main(void) { return 0; }"))
	debugPath := filepath.Join(filepath.Dir(path), ".debug", filepath.Base(path))
	if err := os.Mkdir(filepath.Dir(debugPath), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"--only-keep-debug", path, debugPath}, {"--strip-debug", "--add-gnu-debuglink", debugPath, path}} {
		if text, err := exec.Command(need.Tool(t, "objcopy"), args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
	}
	if openWithDebugFiles(t, path, os.Open).Debug() == nil {
		t.Error("the debug file was not found")
	}
}

// The linker moves the DWARF of a discarded function to address 0. If the function is long,
// its range then overlaps code that was kept.
func TestFunctionThatTheLinkerDropped(t *testing.T) {
	path := compile(t, "gcc", "-O1", "-g", "-fPIE", "-pie", "-fno-asynchronous-unwind-tables",
		"-ffunction-sections", "-Wl,--gc-sections,-z,noseparate-code", sourceFile(t, "main.c", `
volatile int sink;
static inline __attribute__((always_inline)) void inlined(void) { sink = 1; }

int main(int right) { return sink + right; }
void dropped(int wrong) {
	inlined();
	asm volatile(".skip 2048");
	sink = wrong;
	asm volatile(".skip 8192");
}
`))
	b := openPath(t, path)
	if copies, err := b.InlinedCopies("inlined"); len(copies) != 0 || err != nil {
		t.Errorf("the inlined copies are %+v, %v", copies, err)
	}
	if lines, err := b.Debug().Line("main.c", 9); len(lines) != 1 || lines[0].Places != nil || lines[0].Before != 5 || err != nil {
		t.Errorf("the line is at %+v, %v", lines, err)
	}
	if args, err := b.InScope(b.Linked("main")[0].Address); len(args) != 1 || args[0].Name != "right" {
		t.Errorf("main has %+v, %v", args, err)
	}
	for address := uint64(1); b.IsCode(address); address++ {
		if f, found := b.Extent(address); found && f.Address == 0 {
			t.Fatalf("the unwind tables put %#x in %+v", address, f)
		}
	}
}

func TestFramesHoweverTheyAreDescribed(t *testing.T) {
	const noEHFrame = "-fno-asynchronous-unwind-tables"
	source := sourceFile(t, "main.c", `int puts(const char *); int main(int n) { char text[29] = {n}; return puts(text) + 1; }`)
	for _, command := range [][]string{
		{"aarch64-linux-gnu-gcc", "-mbranch-protection=none"},
		{"aarch64-linux-gnu-gcc", "-mbranch-protection=pac-ret"},
		{"aarch64-linux-gnu-gcc", "-mbranch-protection=pac-ret+b-key"},
		{"gcc", noEHFrame, "-g"},
		{"gcc", noEHFrame, "-g", "-gdwarf64", "-fno-dwarf2-cfi-asm"},
		{"clang", noEHFrame, "-gdwarf-3"},
		{"clang", noEHFrame, "-gdwarf-5"},
	} {
		b := openPath(t, compile(t, command[0], append(command[1:], "-O2", source)...))
		main := b.Linked("main")[0]
		if !b.HasNoFrame(main.Address) || !b.HasFrame(main.Address+main.Size/2) || !b.HasNoFrame(main.Address+main.Size-1) {
			t.Errorf("%s: the frame is not followed", command)
		}
	}
}

func TestExceptionTablesInAFileWithNoSections(t *testing.T) {
	data, err := os.ReadFile(compile(t, "g++", "-O1", "-rdynamic", sourceFile(t, "main.cc", `
extern "C" int puts(const char *);
int main() { try { return puts("") + 1; } catch (int n) { return n; } }`)))
	if err != nil {
		t.Fatal(err)
	}
	b, err := ParseBinary(data[:len(data)-100], "cut")
	if err != nil {
		t.Fatal(err)
	}
	if main := b.Linked("main")[0]; !b.HasNoFrame(main.Address) {
		t.Error("the unwind tables are lost")
	}
}

func TestMembersInVersion2(t *testing.T) {
	b := openPath(t, compile(t, "gcc", "-gdwarf-2", sourceFile(t, "main.c", "struct pair { long low, high; } p; int main(void) { return 0; }")))
	found, _ := b.Types().Named("pair")
	if members := found[0].(*btf.Struct).Members; len(members) != 2 || members[1].Offset != 64 {
		t.Errorf("the members are %+v", members)
	}
}
