package main

import (
	"os"
	"regexp"
	"testing"

	"gtr/compiler/builtin"
)

// A builtin that is added to the table fails this until the script calls it under gtr test.
func TestEveryBuiltinIsTriedUnderTest(t *testing.T) {
	const name = "testdata/run/simulation-builtins.txtar"
	script, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range builtin.All() {
		if !regexp.MustCompile(`(^|[^\w.]|pcall\()` + regexp.QuoteMeta(b.Name) + `[({,]`).Match(script) {
			t.Errorf("%s does not call %s", name, b.Name)
		}
	}
}
