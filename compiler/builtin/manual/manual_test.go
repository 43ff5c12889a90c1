package manual

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"gtr/compiler/builtin"
	"gtr/dsl/diag"
	"gtr/dsl/resolve"
)

var update = flag.Bool("update", false, "write docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const page = "../../../docs/reference.md"
	if *update {
		if err := os.WriteFile(page, []byte(Reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if text, err := os.ReadFile(page); err != nil || string(text) != Reference() {
		t.Errorf("docs/reference.md is not current (%v); run this test with -update", err)
	}
}

func TestEachParameterHasAType(t *testing.T) {
	for _, b := range builtin.All() {
		if b.Standard && b.Types == "" {
			continue
		}
		for _, f := range formsOf(b) {
			if len(f.names) != len(f.types) {
				t.Errorf("%s has the parameters %q and the types %q", b.Name, f.names, f.types)
			}
		}
	}
}

func TestDefinitions(t *testing.T) {
	text := Definitions()
	if _, err := resolve.File(diag.NewFile("gtr.lua", text)); err != nil {
		t.Error(err)
	}
	for _, name := range regexp.MustCompile(`gtr\.[A-Z]\w*`).FindAllString(text, -1) {
		if !strings.Contains(text, "---@class "+name+"\n") && !strings.Contains(text, "---@alias "+name+" ") {
			t.Errorf("%s is used and not declared", name)
		}
	}
	want := "---@param opts? gtr.HistOptions\n---@return gtr.Aggregation\n---@overload fun(v: integer, ...: any)\nfunction hist(opts) end\n"
	if !strings.Contains(text, want) {
		t.Errorf("the definitions lack:\n%s", want)
	}
}
