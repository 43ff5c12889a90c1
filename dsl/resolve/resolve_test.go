package resolve_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/dsl/syntax"
	"gtr/internal/errorcases"
)

func TestErrors(t *testing.T) {
	errorcases.Run(t, "testdata/*.lua", func(_ *testing.T, file *diag.File) error {
		_, err := resolve.File(file)
		return err
	})
}

// describe lists what the resolver found out about each node that it has words for.
func describe(t *testing.T, source string, words func(syntax.Node) string) []string {
	t.Helper()
	chunk, err := resolve.File(diag.NewFile("test.lua", source))
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	syntax.Walk(chunk, func(node syntax.Node) bool {
		if text := words(node); text != "" {
			found = append(found, text)
		}
		return true
	})
	return found
}

func TestNamesBindToTheirDeclarations(t *testing.T) {
	got := describe(t, `local a = a
local a = a
local function f() return f end
local g = function() return g end
repeat local done until done
for a = a, 2 do a = 1 end
local _ENV = _ENV
x = a`, func(node syntax.Node) string {
		switch name, ok := node.(*syntax.Name); {
		case !ok:
			return ""
		case name.Var != nil:
			return fmt.Sprint(name.Name, name.Var.At.Line())
		case name.Env != nil:
			return fmt.Sprint("_ENV", name.Env.At.Line(), ".", name.Name)
		default:
			return name.Name
		}
	})
	if want := strings.Fields("a a1 f3 g done5 a2 a6 _ENV _ENV7.x a2"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCapturesAndGlobalsCoverInnerFunctions(t *testing.T) {
	got := describe(t, `local read, written, unused
local function outer(own)
  local function inner() written = own + read + read + limit end
  print(own)
end`, func(node syntax.Node) string {
		function, ok := node.(*syntax.Function)
		if !ok {
			return ""
		}
		text := function.Name + ":"
		for _, v := range function.Captures {
			text += fmt.Sprintf(" %s(%t,%t)", v.Name, v.Captured, v.Reassigned)
		}
		return fmt.Sprint(text, " ", function.Globals)
	})
	want := []string{
		": [limit print]",
		"outer: written(true,true) read(true,false) [limit print]",
		"inner: written(true,true) own(true,false) read(true,false) [limit]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGotoFindsTheInnermostLabel(t *testing.T) {
	got := describe(t, "do goto l\n::l:: end\ndo goto l end\n::l::", func(node syntax.Node) string {
		if jump, ok := node.(*syntax.Goto); ok {
			return jump.Target.At.String()
		}
		return ""
	})
	if want := []string{"test.lua:2:1", "test.lua:4:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLocalsAreLimitedAsInLua(t *testing.T) {
	for count, refused := range map[int]bool{syntax.MaxLocals: false, syntax.MaxLocals + 1: true} {
		if _, err := resolve.File(diag.NewFile("test.lua", strings.Repeat("local x\n", count))); (err != nil) != refused {
			t.Errorf("%d locals give %v", count, err)
		}
	}
}
