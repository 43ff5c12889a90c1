package kernel

import (
	"maps"
	"os"
	"testing"

	"gtr/internal/need"
)

func TestEnumeratorsAreThoseThatTheLibraryDecodes(t *testing.T) {
	data, err := os.ReadFile(ownBTF)
	if err != nil {
		need.Missing(t, "the kernel's BTF")
	}
	all := newTypes(Options{})
	spec, err := all.kernel()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := parseEnumerators(data), all.index(spec).enumerators; len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("found %d constants, which differ from the library's %d", len(got), len(want))
	}
	if got := parseEnumerators(data[:23]); got != nil {
		t.Errorf("a truncated header gives %v", got)
	}
}
