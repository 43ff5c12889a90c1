package errorcases_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/internal/errorcases"
)

func TestOnlyTheExpectedErrorPasses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cases.lua")
	if err := os.WriteFile(path, []byte("fine()\n---\nfirst()\nsecond() --! wrong.try this\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cases := errorcases.Read(t, path)
	if len(cases) != 2 || cases[1].Line != 4 || cases[1].File.Line(4) != "second()" {
		t.Fatalf("got %+v", cases)
	}
	accepted, refused := cases[0], cases[1]
	at := func(text string) diag.Span {
		return diag.Span{File: refused.File, Start: strings.Index(refused.File.Text, text), End: len(refused.File.Text)}
	}
	right := diag.Errorf(at("second"), "wrong").WithHint("try this")
	if err := errors.Join(accepted.Judge(nil), refused.Judge(right)); err != nil {
		t.Error(err)
	}
	for name, verdict := range map[string]error{
		"an error where none is wanted": accepted.Judge(right),
		"no error":                      refused.Judge(nil),
		"another kind of error":         refused.Judge(errors.New("wrong\ntry this")),
		"another line":                  refused.Judge(diag.Errorf(at("first"), "wrong").WithHint("try this")),
		"no hint":                       refused.Judge(diag.Errorf(at("second"), "wrong")),
	} {
		if verdict == nil {
			t.Errorf("%s passes", name)
		}
	}
}
