package bpftrace_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/dsl/bpftrace"
	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/dsl/syntax"
	"gtr/internal/btgen"
)

// An anyMachine has one site for every pattern, and no types but those that the script declares.
type anyMachine struct{ declared *cdef.Scope }

func (m *anyMachine) Declare(c *diag.File) (_ []*diag.File, err error) {
	m.declared, _, err = m.declared.Declare(diag.Span{File: c, End: len(c.Text)})
	return nil, err
}

func (m *anyMachine) Macro(name string) (string, bool) { return m.declared.Macro(name) }

func (m *anyMachine) Enumerator(name string) (int64, bool, error) {
	return m.declared.Over(nil).Enumerator(name)
}

func (m *anyMachine) EnumOf(name string) (*btf.Enum, error) {
	enum, _, _ := m.declared.Enumerator(name)
	return enum, nil
}

func (*anyMachine) Syscalls() []string              { return []string{"read", "openat"} }
func (*anyMachine) CgroupID(string) (uint64, error) { return 1, nil }
func (*anyMachine) Arch() string                    { return "amd64" }

func (m *anyMachine) Sites(pattern string) (_ []bpftrace.Site, _, _ error) {
	return []bpftrace.Site{anySite{m, pattern}}, nil, nil
}

type anySite struct {
	*anyMachine
	name string
}

var long = &btf.Int{Name: "long", Size: 8, Encoding: btf.Signed}

func (s anySite) Name() string                   { return s.name }
func (anySite) Result() btf.Type                 { return long }
func (anySite) SyscallNumber() int               { return 0 }
func (anySite) VariableSize(string) (int, error) { return 8, nil }

func (anySite) Args() []bpftrace.Arg {
	return []bpftrace.Arg{{Name: "n", Type: long}, {Name: "p", Type: &btf.Pointer{Target: long}}}
}

func (s anySite) Type(name string) (btf.Type, error) {
	return target.ParseType(s.declared.Over(nil), name)
}

func toLua(source string) (*diag.File, error) {
	file, err := syntax.Decode("test.bt", []byte(source))
	if err != nil {
		return nil, err
	}
	options := bpftrace.Options{Params: []string{"7", "text"}, Getenv: func(string) string { return "" }, Unsafe: true}
	result, err := bpftrace.Translate(file, &anyMachine{cdef.NewScope(target.ArchNamed("amd64"), nil)}, options)
	return result.File, err
}

// samples use most of the grammar between them.
func samples() []string {
	return []string{
		"#!/usr/bin/env bpftrace\n#include <errno.h>\n#define TWICE \\\n  (2 * EIO)\n/* a\n   comment */\nBEGIN {\n  // another\n  print(TWICE);\n}\n",
		`config = { max_strlen = 16; stack_mode = perf } let @m = lruhash(8); k:f, kr:g /pid == $1/ { @m[comm, 1] = 1; @h = hist(nsecs, 2); }`,
		`struct s { int a:3; char b[4]; struct s *next } enum e { A, B } u:./a:f { $p = (struct s *)arg0; print(($p->a, $p.next.b, B)); }`,
		`macro add($x, y) { $x += y; $x } begin { let $a: int16 = 1; for $i : 0..3 { if $i == 1 { continue } add($a, $i); } unroll(2) { $a++ } }`,
		`t:a:b { @[args.n] = (x = *args.p, y = str($2)); for ($kv : @) { printf("%-5d %s\n", $kv.0, $kv.1.y) } delete(@[1]); } end { clear(@) }`,
		`i:1s { $s = getopt("name", "x"); while ($s != "") { break; } print(sizeof(typeof($s)) > 1e3 ? ntop(1) : ntop(2)); @u[ustack(3)] = count(); exit(1) }`,
	}
}

func TestAnyEditorsFileIsTheSameScript(t *testing.T) {
	inUTF16 := func(ascii string) string { return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }
	for _, source := range samples() {
		want, err := toLua(source)
		if err != nil {
			t.Fatal(err)
		}
		crlf := strings.ReplaceAll(source, "\n", "\r\n")
		for _, saved := range []string{crlf, "\ufeff" + source, "\ufeff" + crlf, inUTF16(crlf)} {
			if got, err := toLua(saved); err != nil || got.Text != want.Text {
				t.Errorf("%q is translated in another way: %v", saved, err)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(open, inner, close string, n int) string {
		return "begin { $a = 1; " + strings.Repeat(open, n) + inner + strings.Repeat(close, n) + " }"
	}
	doubling := "macro m0() { print(1); }"
	for i := range 40 {
		doubling += fmt.Sprintf(" macro m%d() { m%d(); m%[2]d(); }", i+1, i)
	}
	const deep, long = syntax.MaxNesting + 1, syntax.MaxChain + 2
	for _, c := range [][2]string{
		{nested("(", "1", ")", deep), "nested more than 200"},
		{nested("{ ", "", " }", deep), "nested more than 200"},
		{nested("if ($a) { ", "", " }", deep), "nested more than 200"},
		{nested("for $i : 0..1 { ", "", " }", deep), "nested more than 200"},
		{nested("!", "$a", "", deep), "nested more than 200"},
		{nested("(int8)", "$a", "", deep), "nested more than 200"},
		{nested("$a ? 1 : ", "2", "", deep), "nested more than 200"},
		{nested("@m[", "1", "]", deep), "nested more than 200"},
		{nested("sizeof(", "$a", ")", deep), "nested more than 200"},
		{nested("(typeof(", "$a", "))1", deep), "nested more than 200"},
		{nested("$a + ", "1", "", long), "more than 10000 links"},
		{nested("", "$a", ".b", long), "more than 10000 links"},
		{nested("if ($a) {} else ", "{}", "", long), "more than 10000 links"},
		{nested("$a++;", "", "", syntax.MaxTokens/3+1), "more than 1000000 tokens"},
		{strings.Repeat(" ", syntax.MaxSize+1), "larger than 16 MiB"},
		{"macro m() { m(); } begin { m(); }", "macro"},
		{doubling + " begin { m40(); }", "too"},
	} {
		_, err := toLua(c[0])
		if problem, ok := errors.AsType[*diag.Error](err); !ok || problem.At.File == nil || !strings.Contains(problem.Message, c[1]) {
			t.Errorf("%.60s: got %.200v, want %q", c[0], err, c[1])
		}
	}
	for _, within := range []string{
		nested("(", "$a++", ")", syntax.MaxNesting-10), nested("if ($a) { ", "$a++", " }", syntax.MaxNesting/4),
		nested("", "$a = $a", " + $a", syntax.MaxChain-10), nested("if ($a) { $a++ } else ", "{}", "", syntax.MaxChain/2),
	} {
		lua, err := toLua(within)
		if err == nil {
			_, err = resolve.File(lua)
		}
		if err != nil {
			t.Errorf("%.60s: %.200v", within, err)
		}
	}
}

// FuzzTranslate checks that a script either becomes valid Lua, or is refused with a place in it.
func FuzzTranslate(f *testing.F) {
	for _, source := range append(samples(), btgen.Program(1, 0), btgen.Program(1, 1), "begin { let $ }", "begin { for $1 : 0..2 {} }", `begin { @1 = getopt("a#") }`) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		lua, err := toLua(source)
		if err != nil {
			if !errors.As(err, new(*diag.Error)) || !strings.Contains(err.Error(), "test.bt") {
				t.Fatalf("the error does not point into the script: %v", err)
			}
		} else if _, err := resolve.File(diag.NewFile("test.lua", lua.Text)); err != nil {
			t.Fatalf("the translation is not Lua: %v", err)
		}
	})
}
