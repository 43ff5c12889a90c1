package gotable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/internal/source"
)

func parse(t *testing.T, image []byte) (*elffile.File, *Table) {
	t.Helper()
	file, err := elffile.Parse(image, "program")
	if err != nil {
		t.Fatal(err)
	}
	return file, Read(file)
}

// Each case changes this test's own program as a new version of Go might.
func TestGoLayoutsAreChecked(t *testing.T) {
	image, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	file, own := parse(t, image)
	copies := func(table *Table) (addresses []uint64) {
		for _, place := range table.InlinedCalls(func(name string) bool { return strings.HasPrefix(name, "gtr/runtime/binary/gotable.") }) {
			addresses = append(addresses, place.Address)
		}
		return addresses
	}
	want, table, order := copies(own), file.SectionNamed(".gopclntab"), binary.LittleEndian
	if table == nil {
		t.Skip("the linker has merged Go's table into another section")
	}
	const namesField, funcsField = 32, 64
	header := image[table.Offset:]
	module := bytes.Index(image, order.AppendUint64(order.AppendUint64(nil, table.Addr), table.Addr+order.Uint64(header[namesField:])))
	funcData := slices.IndexFunc(moduleFuncData(), func(index uint64) bool {
		return len(file.Loaded(order.Uint64(image[module+8*int(index):]))) == len(own.funcData)
	})
	if len(want) == 0 || Check(file, own) != nil || funcData < 0 {
		t.Fatalf("%d copies, gofunc %d, %v", len(want), funcData, Check(file, own))
	}
	// move shifts the words of the moduledata that start at one index to another index.
	move := func(from, to uint64) func([]byte) {
		return func(changed []byte) {
			const words = 16
			clear(changed[module+8*int(min(from, to)):][:8*words])
			copy(changed[module+8*int(to):], image[module+8*int(from):][:8*words])
		}
	}
	for name, c := range map[string]struct {
		change func([]byte)
		want   error
	}{
		"gofunc where Go 1.20 has it": {move(moduleFuncData()[funcData]-1, 39), nil},
		"gofunc where Go 1.27 has it": {move(moduleFuncData()[funcData]-1, 42), nil},
		"gofunc one word later":       {move(moduleFuncData()[funcData]-1, 43), errGoInlining},
		"gofunc one word earlier":     {move(moduleFuncData()[funcData]-1, 41), errGoInlining},
		"another word before text":    {move(moduleText, moduleText+1), errGoFunctions},
		"another magic number":        {func(changed []byte) { changed[table.Offset]++ }, errGoFunctions},
		"another word in each record": {func(changed []byte) {
			funcs := changed[table.Offset+order.Uint64(header[funcsField:]):]
			for i := range own.count {
				order.PutUint32(funcs[8*i+4:], order.Uint32(funcs[8*i+4:])-4)
			}
		}, errGoFunctions},
	} {
		changed := bytes.Clone(image)
		c.change(changed)
		changedFile, b := parse(t, changed)
		if err := Check(changedFile, b); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		} else if got := copies(b); err == nil && !slices.Equal(got, want) {
			t.Errorf("%s: %d inlined calls are not where the %d were", name, len(got), len(want))
		}
	}
}

func FuzzGoTable(f *testing.F) {
	f.Add([]byte("main.f\x00"), []byte{0, 2, 4, 2, 4, 0}, []byte("\x00\x00\x00\x00\x10\x00\x00\x00\x20\x00\x00\x00"+strings.Repeat("\x01\x00\x00\x00", 24)))
	f.Fuzz(func(t *testing.T, names, runs, funcs []byte) {
		table := &Table{quantum: 1, count: uint64(len(funcs) / 64), names: names, units: runs, files: names, runs: runs, funcs: funcs, funcData: funcs}
		for function := range table.Functions {
			if len(table.Frames(function.Start)) > source.MaxInlining+1 {
				t.Error("the frames do not end")
			}
		}
	})
}
