package syntax_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/dsl/syntax"
	"gtr/internal/errorcases"
)

func parse(source string) (*syntax.Function, error) {
	return syntax.Parse(diag.NewFile("test.lua", source))
}

func expression(t *testing.T, source string) syntax.Expr {
	t.Helper()
	chunk, err := parse("return " + source)
	if err != nil {
		t.Fatal(err)
	}
	return chunk.Body[0].(*syntax.Return).Values[0]
}

func TestErrors(t *testing.T) {
	errorcases.Run(t, "testdata/*.lua", func(_ *testing.T, file *diag.File) error {
		_, err := syntax.Parse(file)
		return err
	})
}

func grouped(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Binary:
		return fmt.Sprintf("(%s %s %s)", grouped(e.Left), e.Op, grouped(e.Right))
	case *syntax.Unary:
		return fmt.Sprintf("(%s %s)", e.Op, grouped(e.Operand))
	}
	return e.Span().Text()
}

func TestPrecedence(t *testing.T) {
	for source, want := range map[string]string{
		"a or b and c == d | e ~ f & g << h .. i + j * -k ^ l": "(a or (b and (c == (d | (e ~ (f & (g << (h .. (i + (j * (- (k ^ l))))))))))))",
		"a - b - c // d % e":     "((a - b) - ((c // d) % e))",
		"a .. b .. c":            "(a .. (b .. c))",
		"a ^ -b ^ c":             "(a ^ (- (b ^ c)))",
		"not a == b":             "((not a) == b)",
		"#t.x[1]:f'y' + ~(a+b) ": "((# t.x[1]:f'y') + (~ (a+b)))",
	} {
		if got := grouped(expression(t, source)); got != want {
			t.Errorf("%s groups as %s, want %s", source, got, want)
		}
	}
}

func TestStrings(t *testing.T) {
	for source, want := range map[string]string{
		`"\a\t\\\"\65\0651\x41\0"`: "\a\t\\\"AA1A\x00",
		"'a\\z  \n  b\\\nc'":       "ab\nc",
		`"\u{e9}\u{7FFFFFFF}"`:     "é\xfd\xbf\xbf\xbf\xbf\xbf",
		"[=[\n\\n]]\n]=]":          "\\n]]\n",
		"--[==[ ]] ]==] '\xff'":    "\xff",
	} {
		if got := expression(t, source).(*syntax.String).Value; got != want {
			t.Errorf("%s is %q, want %q", source, got, want)
		}
	}
}

func TestIsIncomplete(t *testing.T) {
	for source, want := range map[string]bool{
		"if a then": true, "f(1,\n": true, "x = [[text": true, "--[[ note": true, "x = {": true,
		"x = 'text": false, "x = )": false, "end": false, "x = 1": false,
	} {
		if _, err := parse(source); syntax.IsIncomplete(err) != want {
			t.Errorf("%q: IsIncomplete(%v) is not %t", source, err, want)
		}
	}
}

func TestDepthIsBounded(t *testing.T) {
	const many = 100_000
	for _, source := range []string{
		"x = " + strings.Repeat("(", many), "x = " + strings.Repeat("{", many), "x = " + strings.Repeat("not ", many),
		strings.Repeat("do ", many), "x = 1" + strings.Repeat(" + 1", many), "x = a" + strings.Repeat(".a", many),
		"x = a" + strings.Repeat(" .. a", many), "if a then" + strings.Repeat(" elseif a then", many),
	} {
		if _, err := parse(source); err == nil || !strings.Contains(err.Error(), " more than ") {
			t.Errorf("%.30s...: got %.200v", source, err)
		}
	}
}

func TestDecode(t *testing.T) {
	const want = "x = 'é'\ny = 2\n"
	for name, data := range map[string]string{
		"plain":     want,
		"BOM":       "\ufeff" + want,
		"CRLF":      "x = 'é'\r\ny = 2\r\n",
		"CR":        "x = 'é'\ry = 2\r",
		"UTF-16 LE": "\xff\xfex\x00 \x00=\x00 \x00'\x00\xe9\x00'\x00\r\x00\n\x00y\x00 \x00=\x00 \x002\x00\n\x00",
		"UTF-16 BE": "\xfe\xff\x00x\x00 \x00=\x00 \x00'\x00\xe9\x00'\x00\n\x00y\x00 \x00=\x00 \x002\x00\n",
	} {
		if file, err := syntax.Decode(name, []byte(data)); err != nil || file.Text != want {
			t.Errorf("%s: got %+v, %v", name, file, err)
		}
	}
	for data, want := range map[string]string{
		"\xff\xfex":                           "is not UTF-16",
		"x\x00=\x001\x00":                     "UTF-16 with no byte order mark",
		"\x7fELF":                             "unexpected byte 0x7f",
		"x = \xe9":                            "save it as UTF-8",
		"#!/usr/bin/env gtr\r\n\r\nx = = 1":   "test.lua:3:5:",
		"# a first line\nx = = 1":             "test.lua:2:5:",
		strings.Repeat(" ", syntax.MaxSize+1): "larger than 16 MiB",
	} {
		file, err := syntax.Decode("test.lua", []byte(data))
		if err == nil {
			_, err = syntax.Parse(file)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", data, err, want)
		}
	}
}

// FuzzParse checks that any bytes give a tree whose spans nest, or an error that can be shown.
func FuzzParse(f *testing.F) {
	for _, c := range append(errorcases.Read(f, "testdata/*.lua"), errorcases.Read(f, "../resolve/testdata/*.lua")...) {
		f.Add([]byte(strings.TrimLeft(c.File.Text, "\n")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var chunk *syntax.Function
		file, err := syntax.Decode("fuzz.lua", data)
		if err == nil {
			chunk, err = resolve.File(file)
		}
		if err != nil {
			if problem, ok := errors.AsType[*diag.Error](err); !ok || problem.Hint == "" || !strings.HasPrefix(err.Error(), "fuzz.lua:") {
				t.Fatalf("the error lacks a place or a hint: %v", err)
			}
			return
		}
		syntax.Walk(chunk, func(parent syntax.Node) bool {
			outer := parent.Span()
			syntax.Walk(parent, func(child syntax.Node) bool {
				if inner := child.Span(); inner.File != file || inner.Start < outer.Start || inner.End > outer.End || inner.Start > inner.End {
					t.Fatalf("a %T at %d-%d is in a %T at %d-%d", child, inner.Start, inner.End, parent, outer.Start, outer.End)
				}
				return child == parent
			})
			return true
		})
	})
}
