package symbol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

// Each case changes this test's own program as a new version of Go might.
func TestGoLayoutsAreChecked(t *testing.T) {
	image, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	own := openPath(t, "/proc/self/exe")
	copies := func(b *Binary) (addresses []uint64) {
		for _, place := range b.goInlined(func(name string) bool { return strings.HasPrefix(name, "gtr/runtime/binary/symbol.") }) {
			addresses = append(addresses, place.Address)
		}
		return addresses
	}
	want, table, order := copies(own), own.section(".gopclntab"), binary.LittleEndian
	if table == nil {
		t.Skip("the linker has merged Go's table into another section")
	}
	const namesField, funcsField = 32, 64
	header := image[table.Offset:]
	module := bytes.Index(image, order.AppendUint64(order.AppendUint64(nil, table.Addr), table.Addr+order.Uint64(header[namesField:])))
	funcData := slices.IndexFunc(moduleFuncData(), func(index uint64) bool {
		return len(own.loaded(order.Uint64(image[module+8*int(index):]))) == len(own.goTable().funcData)
	})
	if len(want) == 0 || own.CheckGo() != nil || funcData < 0 {
		t.Fatalf("%d copies, gofunc %d, %v", len(want), funcData, own.CheckGo())
	}
	// move has the words of the moduledata from one index on start at another.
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
			for i := range own.goTable().count {
				order.PutUint32(funcs[8*i+4:], order.Uint32(funcs[8*i+4:])-4)
			}
		}, errGoFunctions},
	} {
		changed := bytes.Clone(image)
		c.change(changed)
		b, err := ParseBinary(changed, name)
		if err != nil {
			t.Fatal(err)
		}
		if err := b.CheckGo(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		} else if got := copies(b); err == nil && !slices.Equal(got, want) {
			t.Errorf("%s: %d inlined calls are not where the %d were", name, len(got), len(want))
		}
	}
}
