package symbol

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/internal/need"
	"gtr/runtime/binary/debugfile"
	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symname"
)

const sources = "../../../cmd/gtr/testdata/user/src/"

func compile(t testing.TB, compiler string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if text, err := exec.Command(need.Tool(t, compiler), append([]string{"-o", path}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return path
}

func openPath(t testing.TB, path string) *Binary {
	t.Helper()
	return openWithDebugFiles(t, path, nil)
}

func openWithDebugFiles(t testing.TB, path string, open debugfile.Opener) *Binary {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	b, err := OpenBinary(file, path, open)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestFramesAgreeWithAddr2line(t *testing.T) {
	path := compile(t, "gcc", "-O2", "-g", sources+"calls.c", sources+"other.c")
	b := openPath(t, path)
	var addresses []string
	var got strings.Builder
	inlined := 0
	for _, f := range slices.Concat(b.Matching("main"), b.Matching("locals"), b.Matching("helper")) {
		instructions, _ := b.Decode(f)
		for _, i := range instructions {
			offset, _ := b.Offset(i.Address)
			addresses = append(addresses, fmt.Sprintf("%x", i.Address))
			for _, frame := range b.Frames(offset) {
				if fmt.Fprintf(&got, "%s\n%s:%d\n", frame.Func, filepath.Base(frame.File), frame.Line); frame.Inlined {
					inlined++
				}
			}
		}
	}
	text, err := exec.Command(need.Tool(t, "addr2line"), append([]string{"-fise", path}, addresses...)...).Output()
	want := regexp.MustCompile(` \(discriminator \d+\)`).ReplaceAllString(string(text), "")
	if err != nil || got.String() != want || inlined == 0 {
		t.Errorf("%v; %d inlined frames; got\n%s\nwant\n%s", err, inlined, &got, want)
	}
}

func TestGoFramesAgreeWithTheRuntime(t *testing.T) {
	b := openPath(t, "/proc/self/exe")
	own := b.Matching("gtr/runtime/binary/symbol.(*Binary).Around")
	if len(own) != 1 {
		t.Fatalf("found %v", own)
	}
	bias := uint64(reflect.ValueOf((*Binary).Around).Pointer()) - own[0].Address
	instructions, _ := b.Decode(own[0])
	inlined := 0
	for _, i := range instructions {
		if i.Flow == instruction.Trap { // padding
			continue
		}
		offset, _ := b.Offset(i.Address)
		// The runtime takes return addresses, and adds inlined callers only if a frame follows.
		want := runtime.CallersFrames([]uintptr{uintptr(i.Address + bias + 1), 0})
		for _, got := range b.Frames(offset) {
			if frame, _ := want.Next(); symname.WithoutTypeArguments(got.Func) != symname.WithoutTypeArguments(frame.Function) || got.File != frame.File || got.Line != frame.Line {
				t.Fatalf("at %#x: got %+v, want %s at %s:%d", i.Address, got, frame.Function, frame.File, frame.Line)
			}
			if got.Inlined {
				inlined++
			}
		}
	}
	if inlined == 0 {
		t.Error("no inlined frame was compared")
	}
}

// The search of a resolver's code must find its implementations, and nothing else.
func TestChoicesOfIFUNCs(t *testing.T) {
	for _, compiler := range []string{"x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"} {
		b := openPath(t, compile(t, compiler, "-static", "-O2", sources+"calls.c", sources+"other.c"))
		var names []string
		for _, f := range b.Matching("strlen") {
			for _, choice := range b.Choices(f) {
				names = append(names, choice.Symbol)
			}
		}
		if len(names) < 2 || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "__strlen_") }) {
			t.Errorf("%s: strlen may be %v", compiler, names)
		}
	}
}

// useAll reads every part of a binary, and returns how much it found.
func useAll(b *Binary) (found int) {
	b.BuildID()
	b.Linkage()
	b.IsLibrary()
	b.HasExceptions()
	b.Variables("sink")
	found += len(b.Ranges("*"))
	if b.Arch == nil {
		return found
	}
	describe := func(args []target.Arg) {
		for _, arg := range args {
			found += len(types.Declare(arg.Type, arg.Name))
		}
	}
	functions := b.Functions()
	for _, f := range functions[:min(len(functions), 64)] {
		offset, _ := b.Offset(f.Address)
		b.HasFrame(f.Address + 1)
		b.GoStack(f.Address)
		found += len(b.Frames(offset + 1))
		describe(b.Signature(f, f.Address).Args)
		args, _ := b.InScope(f.Address + 1)
		describe(args)
	}
	places, _ := b.InlinedCopies("inlined")
	if b.Debug() != nil {
		lines, _ := b.Debug().Line("calls.c", 39)
		for _, line := range lines {
			places = append(places, line.Places...)
		}
	}
	for _, place := range places {
		describe(place.Args())
	}
	types, _ := b.Types().Named("point")
	return found + len(types) + len(b.Types().Names())
}

func TestFileCutShortWhileMapped(t *testing.T) {
	path := compile(t, "gcc", "-O2", "-g", sources+"calls.c", sources+"other.c")
	whole, early, late := useAll(openPath(t, path)), openPath(t, path), openPath(t, path)
	useAll(late)
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if a, b := useAll(early), useAll(late); a >= whole || b > whole {
		t.Errorf("found %d and %d, and %d in the whole file", a, b, whole)
	}
}

func TestFileWithNoSections(t *testing.T) {
	data, err := os.ReadFile(compile(t, "gcc", "-O2", "-rdynamic", sources+"calls.c", sources+"other.c"))
	if err != nil {
		t.Fatal(err)
	}
	b, err := ParseBinary(data[:len(data)-100], "cut")
	if err != nil {
		t.Fatal(err)
	}
	found := b.Matching("locals")
	if len(found) != 1 || !b.HasFrame(found[0].Address+found[0].Size/2) || b.BuildID() == nil || len(b.Linkage().Needed) == 0 {
		t.Errorf("found %v, %+v", found, b.Linkage())
	}
}

func TestHugeCountsInALineTable(t *testing.T) {
	data, err := os.ReadFile(compile(t, "gcc", "-O2", "-gdwarf-5", sources+"calls.c", sources+"other.c"))
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	lines := int(file.Section(".debug_line").Offset)
	if sound, err := ParseBinary(data, "sound"); err != nil {
		t.Fatal(err)
	} else if found, err := sound.Debug().Line("calls.c", 39); len(found) == 0 {
		t.Fatal("a sound table is refused:", err)
	}
	// Both counts are within these bytes.
	for at := lines + 28; at < lines+80; at++ {
		damaged := slices.Clone(data)
		copy(damaged[at:], binary.AppendUvarint(nil, 1<<42))
		if b, err := ParseBinary(damaged, "damaged"); err != nil || useAll(b) == 0 {
			t.Errorf("with damage at %d, even the symbols are gone: %v", at-lines, err)
		}
	}
}

// FuzzBinary changes a few bytes of a real program, which gets further than
// changing the whole.
func FuzzBinary(f *testing.F) {
	var programs [][]byte
	for _, path := range []string{
		compile(f, "gcc", "-O2", "-g", sources+"calls.c", sources+"other.c"),
		compile(f, "g++", "-O1", "-gdwarf-4", "-femit-struct-debug-baseonly", sources+"objects.cc"),
	} {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		programs = append(programs, data)
		for at := 0; at < len(data); at += len(data) / 30 {
			f.Add(uint8(len(programs)-1), uint32(at), []byte{0xff, byte(at)})
		}
	}
	f.Fuzz(func(_ *testing.T, which uint8, at uint32, damage []byte) {
		data := slices.Clone(programs[int(which)%len(programs)])
		copy(data[int(at)%len(data):], damage)
		if b, err := ParseBinary(data, "damaged"); err == nil {
			useAll(b)
		}
	})
}
