package debuginfo

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/internal/need"
	"gtr/runtime/binary/elffile"
)

// A sample is testdata/sample.c, built one way.
type sample struct {
	*Debug
	program   string
	addresses map[string]uint64
}

func gcc(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command(need.Tool(t, "gcc"), args...).CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
}

// build reads the DWARF of the object file, as for a module, or of the program.
func build(t *testing.T, linked bool, flags ...string) sample {
	t.Helper()
	s := sample{program: filepath.Join(t.TempDir(), "sample"), addresses: map[string]uint64{}}
	object := s.program + ".o"
	gcc(t, append(flags, "-O2", "-fno-pie", "-fno-asynchronous-unwind-tables", "-fipa-cp-clone", "-c", "-o", object, "testdata/sample.c")...)
	gcc(t, append(flags, "-no-pie", "-o", s.program, object)...)
	program, err := elf.Open(s.program)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	symbols, _ := program.Symbols()
	for _, symbol := range symbols {
		s.addresses[symbol.Name] = symbol.Value
	}
	if linked {
		object = s.program
	}
	s.Debug = s.open(t, object)
	return s
}

func (s sample) open(t *testing.T, path string) *Debug {
	t.Helper()
	file, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return New(file, Options{Arch: target.ArchNamed("amd64"), Layout: func(name string) (uint64, bool) {
		return s.addresses[name], s.addresses[name] != 0
	}})
}

func lineWith(t *testing.T, comment string) int {
	t.Helper()
	source, _ := os.ReadFile("testdata/sample.c")
	before, _, found := strings.Cut(string(source), "/* "+comment+" */")
	if !found {
		t.Fatalf("no line has %q", comment)
	}
	return strings.Count(before, "\n") + 1
}

func (s sample) line(t *testing.T, comment string) SourceLine {
	t.Helper()
	lines, err := s.Line("testdata/sample.c", lineWith(t, comment))
	if err != nil || len(lines) != 1 {
		t.Fatalf("line %q: %v, %v", comment, lines, err)
	}
	return lines[0]
}

func (s sample) expect(t *testing.T, places []Place, want ...string) {
	t.Helper()
	if got := observe(t, s.program, places...); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestDebugAgreesWithTheRunningProgram(t *testing.T) {
	for name, way := range map[string]struct {
		linked bool
		flags  []string
	}{
		"version 5":            {true, []string{"-gdwarf-5"}},
		"version 4":            {true, []string{"-gdwarf-4"}},
		"relocatable":          {false, []string{"-gdwarf-5"}},
		"relocatable, 4":       {false, []string{"-gdwarf-4"}},
		"compressed, sections": {false, []string{"-g", "-gz", "-ffunction-sections"}},
		"compressed, old":      {true, []string{"-g", "-gz=zlib-gnu"}},
		"relocatable, old":     {false, []string{"-g", "-gz=zlib-gnu"}},
		"frame pointers":       {true, []string{"-g", "-fno-omit-frame-pointer"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := build(t, way.linked, way.flags...)
			inlined, err := s.Inlined([]string{"twice", "use"})
			if err != nil {
				t.Fatal(err)
			}
			calls := []string{"n=10 tag=1", "n=25 tag=2", "n=20 tag=-3"}
			s.expect(t, inlined, calls...)
			// A name as short as "use" may match the bytes of any unit, which would hide a fault in
			// the choice of units to parse.
			if alone, _ := s.Inlined([]string{"twice"}); len(alone) != len(calls) {
				t.Errorf("twice alone has %d copies", len(alone))
			}
			s.expect(t, s.line(t, "in twice").Places, calls...)
			s.expect(t, s.line(t, "in the loop").Places,
				"n=3 stored=103 kept=1000 i=0", "n=3 stored=103 kept=1001 i=1", "n=3 stored=103 kept=1002 i=2")
			s.expect(t, s.line(t, "after the loop").Places, "n=3 stored=103 kept=21")
			if blank := s.line(t, "no code"); blank.Places != nil || blank.After != lineWith(t, "after the loop") || blank.Before != lineWith(t, "in the loop") {
				t.Errorf("a line with no code gives %+v", blank)
			}
			s.expect(t, s.clone(t), "unused=? fixed=9 value=41", "unused=? fixed=9 value=51")
			s.checkTypes(t)
		})
	}
}

func (s sample) clone(t *testing.T) []Place {
	t.Helper()
	for name, address := range s.addresses {
		if strings.HasPrefix(name, "cloned.") {
			args, _ := s.Parameters(address)
			return []Place{{Address: address, Args: func() []target.Arg { return args }}}
		}
	}
	t.Fatal("gcc made no clone")
	return nil
}

func (s sample) checkTypes(t *testing.T) {
	t.Helper()
	const want = `struct shapes { // 24 bytes
		signed char narrow; // 0
		int negative:5; // 1, bit 0
		int across:13; // 1, bit 5
		union { // 4
			short unsigned int inner; // 4
			char text[3][2]; // 4
		};
		enum { // 12
			DOWN = -1,
			UP = 0,
		} way;
		struct shapes *next; // 16
	};`
	got := target.Define(s.Prototype(s.addresses["shaped"]).Params[0].Type.(*btf.Pointer).Target)
	if !slices.Equal(strings.Fields(got), strings.Fields(want)) {
		t.Errorf("got:\n%s", got)
	}
}

func TestEntryArgsAgreeWithGCC(t *testing.T) {
	s := build(t, true, "-g", "-fpatchable-function-entry=5")
	var places []Place
	for _, name := range []string{"many", "pairs", "large"} {
		address := s.addresses[name]
		places = append(places, Place{Address: address, Args: func() []target.Arg {
			return target.ArchNamed("amd64").EntryArgs(s.Prototype(address))
		}})
	}
	s.expect(t, places, "a=1 b=2 c=3 d=4 e=5 f=6 g=-7 h=-8", "a=1 b=2:3 c=4:5 d=6:7 e=8 f=9", "a=1 b=2:3:4 real=? c=5")
}

func TestKernelFileCutShortWhileMapped(t *testing.T) {
	s := build(t, true, "-g")
	address := s.addresses["locals"]
	if s.Prototype(address) == nil {
		t.Fatal("the whole file has no prototype")
	}
	if err := os.Truncate(s.Path, 0); err != nil {
		t.Fatal(err)
	}
	_, hasParameters := s.Parameters(address)
	_, hasVariables := s.Variables(address)
	if s.Prototype(address) != nil || hasParameters || hasVariables {
		t.Error("an empty file describes a function")
	}
	if _, err := s.Inlined([]string{"twice"}); err == nil {
		t.Error("the inlined calls are lost with no error")
	}
	if _, _, err := s.Address("sink"); err == nil {
		t.Error("a symbol is lost with no error")
	}
}

// A damaged file may give errors or wrong answers, but must not crash or hang.
func TestDamagedDWARF(t *testing.T) {
	s := build(t, false, "-g")
	sound, _ := os.ReadFile(s.Path)
	sections := slices.DeleteFunc(slices.Clone(s.file.Headers.Sections), func(section *elf.Section) bool { return !strings.Contains(section.Name, ".debug_") })
	random, answered := rand.New(rand.NewPCG(1, 2)), 0
	for range 400 {
		damaged := bytes.Clone(sound)
		for range 3 {
			section := sections[random.IntN(len(sections))]
			damaged[section.Offset+random.Uint64N(section.Size)] = byte(random.Uint32())
		}
		path := filepath.Join(t.TempDir(), "damaged")
		if err := os.WriteFile(path, damaged, 0o644); err != nil {
			t.Fatal(err)
		}
		d := s.open(t, path)
		places, _ := d.Inlined([]string{"twice"})
		lines, _ := d.Line("sample.c", lineWith(t, "in the loop"))
		for _, line := range lines {
			places = append(places, line.Places...)
		}
		for _, place := range places {
			answered += len(place.Args())
		}
		d.Prototype(s.addresses["shaped"])
	}
	if answered == 0 {
		t.Error("no damaged file was read far enough to test anything")
	}
}
