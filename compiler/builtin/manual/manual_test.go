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

var update = flag.Bool("update", false, "write the generated files")

func checkCurrent(t *testing.T, name, want string) {
	t.Helper()
	path := "../../../" + name
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if text, err := os.ReadFile(path); err != nil || string(text) != want {
		t.Errorf("%s is not current (%v); run go generate ./compiler/builtin/...", name, err)
	}
}

func TestReferenceIsCurrent(t *testing.T) { checkCurrent(t, "docs/reference.md", Reference()) }

func TestLuacheckIsCurrent(t *testing.T) { checkCurrent(t, ".luacheckrc", Luacheck()) }

func TestEachParameterHasAType(t *testing.T) {
	for _, b := range builtin.All() {
		for _, form := range b.Forms {
			for i, p := range form.Params {
				if p.Type == "" {
					t.Errorf("the parameter %s of %s has no type", p, b.Name)
				}
				if p.Variadic && i != len(form.Params)-1 || i > 0 && form.Params[i-1].Optional && !p.Optional {
					t.Errorf("the parameters of %s are out of order: %s", b.Name, form)
				}
			}
		}
	}
}

func TestSignatures(t *testing.T) {
	for name, want := range map[string]string{
		"now": "()", "pid": "([task])", "string.byte": "(s [, i [, j]])", "printf": "(format, ...)",
		"sum": "([opts]) | (v, key...)", "traced": "(task | tid)",
	} {
		if b, _ := builtin.Lookup(name); b.Signature != want {
			t.Errorf("the signature of %s is %q, want %q", name, b.Signature, want)
		}
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	for _, name := range Topics() {
		text, _ := Help(name)
		for line := range strings.Lines(text) {
			if len(line) > width+1 {
				t.Errorf("the help of %s has a line of %d bytes: %s", name, len(line), line)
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
