package kallsyms

import (
	"fmt"
	"testing"
)

func TestKallsyms(t *testing.T) {
	table, err := Parse(`0000000000001000 A per_cpu
ffffffffc0001000 t probe	[loop]
ffffffff81000000 T first
ffffffff81000000 T alias
ffffffff81000010 t $x
ffffffff81000020 t probe
`)
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[uint64]string{
		0xffffffff81000000: "first",
		0xffffffff8100001f: "first+0x1f",
		0xffffffffc0001004: "probe+0x4 [loop]",
		0xffffffff90000000: "0xffffffff90000000",
		0xffffffffffffffff: "0xffffffffffffffff",
		0x1008:             "0x1008",
	} {
		if got := format(table, address); got != want {
			t.Errorf("%#x is %s, want %s", address, got, want)
		}
	}
	if copies := table.Named("probe"); len(copies) != 2 || table.Hidden() {
		t.Errorf("probe is %v; hidden is %v", copies, table.Hidden())
	}
	if _, err := Parse("nonsense\n"); err == nil {
		t.Error("a malformed line passes")
	}
}

// format returns an address as "name+0x1f [module]", or in hex if it has no name.
func format(k *Table, address uint64) string {
	symbol, offset, found := k.Lookup(address)
	if !found {
		return fmt.Sprintf("%#x", address)
	}
	text := symbol.Name
	if offset != 0 {
		text += fmt.Sprintf("+%#x", offset)
	}
	if symbol.Module != "" {
		text += " [" + symbol.Module + "]"
	}
	return text
}
