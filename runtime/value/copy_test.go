package value

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

func formOf(t testing.TB, declarations string, depth int) (*types.Form, error) {
	t.Helper()
	scope, _, err := cdef.NewScope(target.ArchNamed("amd64"), nil).Declare(cdef.Locate(declarations, diag.Span{}))
	if err != nil {
		t.Fatal(err)
	}
	typ, err := target.ParseType(scope.Over(nil), "struct s")
	if err != nil {
		t.Fatal(err)
	}
	return types.NewForm(types.FormRequest{Target: typ, Depth: depth, InProbe: true}, func(t btf.Type) btf.Type { return t })
}

func TestStringsGiveWayInALargeCopy(t *testing.T) {
	for declarations, want := range map[string]int{
		"struct s { char *names[100]; };": 256, "struct s { char *names[250]; };": 64, "struct s { char *names[300]; };": 0,
	} {
		form, err := formOf(t, declarations, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := form.Element.Members[0].Element.Count; got != want || form.CopySize() > types.MaxCopy {
			t.Errorf("%s has %d bytes for each string and %d in all, want %d for each", declarations, got, form.CopySize(), want)
		}
	}
	if _, err := formOf(t, "struct s { struct s *children[300]; };", 1); err == nil {
		t.Error("a copy may follow more pointers than the limit")
	}
}

// A form comes from a recording, which may be damaged. One that Measure accepts must be safe to use.
func FuzzDecodeCopy(f *testing.F) {
	form, err := formOf(f, "struct s { enum { A } e : 3; float f; char c[2], *t; struct s *next[2]; __int128 w; void (*code)(); };", 1)
	if err != nil {
		f.Fatal(err)
	}
	stored, _ := json.Marshal(form)
	f.Add(stored, byte(1))
	f.Add([]byte(`{"Kind":"slice","Width":128,"Count":2,"Element":{"Kind":"string","Width":128,"Count":3}}`), byte(2))
	f.Fuzz(func(t *testing.T, stored []byte, filler byte) {
		var form *types.Form
		if json.Unmarshal(stored, &form) != nil || !form.Measure() {
			return
		}
		// With its top bit clear, no word is a kernel address, whose name the codec would ask for.
		data := bytes.Repeat([]byte{filler &^ 0x80}, form.CopySize())
		codec := NewCodec(nil)
		if codec.Text(codec.DecodeCopy(form, data)) == "" && form.Element != nil && form.Element.Kind == types.FormStruct || CodeIn(form, data) != nil {
			t.Errorf("%s gives no text, or a kernel address", stored)
		}
	})
}
