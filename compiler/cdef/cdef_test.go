package cdef

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

func declare(text string) (*Scope, []Constant, error) {
	return NewScope(target.ArchNamed("amd64"), nil).Declare(whole("test", text))
}

const header = `
#include <list.h>
#ifndef LIST_H
#define LIST_H
#define BIT(n) (1UL << (n))
#define SUM 1 + 2 /* expands without parentheses */
#define NAME "not an integer"
#define HIGH \
	BIT(40)
#if defined(__aarch64__) || SUM * 3 != 7
#error this can't be
#elif !defined MISSING
#define CHOSEN 1
#else
#define CHOSEN 2
#endif
typedef struct node node_t;
struct node { node_t *next; uint16_t id; char name[SUM * 3]; size_t rest[] } __packed
struct other { enum { RED, GREEN = SUM } colour; };
extern int count(const FILE *file, ...);
static inline int twice(int n) { return 2 * n; }
static const int table[] = {1, 2}, *last;
_Static_assert(sizeof(node_t) == 17, "packed");
#endif`

func TestHeader(t *testing.T) {
	s, constants, err := declare(header)
	if err != nil {
		t.Fatal(err)
	}
	if want := []Constant{{"RED", 0}, {"GREEN", 3}, {"SUM", 3}, {"HIGH", 1 << 40}, {"CHOSEN", 1}}; !slices.Equal(constants, want) {
		t.Errorf("got the constants %v, want %v", constants, want)
	}
	next, _ := types.FindMember(s.typedefs["node_t"], "next")
	if pointee := btf.UnderlyingType(next.Type.(*btf.Pointer).Target); pointee != s.tags["node"] {
		t.Errorf("next points to %v, and not to its own struct", pointee)
	}
}

func TestLaterTextsLeaveAScopeAlone(t *testing.T) {
	first, _, _ := declare("struct a { int x; }; struct b { struct a a; };")
	second, _, err := first.Declare(whole("test", "struct a { long x; }; struct c { struct b b; struct a a; };"))
	if err != nil {
		t.Fatal(err)
	}
	before, _ := first.Evaluate("sizeof(struct a)")
	after, _ := second.Evaluate("sizeof(struct a) * 100 + sizeof(struct b) * 1000 + sizeof(struct c)")
	if before != 4 || after != 4816 {
		t.Errorf("got %d and %d, want 4 and 4816", before, after)
	}
}

// mistakes has wrong texts and their messages. An @ stands before the place of the error.
func mistakes() [][2]string {
	bomb, chain := "#define A0 x x\n", "typedef int t0;"
	for i := range 30 {
		bomb += fmt.Sprintf("#define A%d A%d A%[2]d\n", i+1, i)
	}
	for i := range MaxDerivations - 1 {
		chain += fmt.Sprintf("typedef t%d t%d;", i, i+1)
	}
	return [][2]string{
		{"struct a { int x @int y; };", "expected ';', not 'int'"},
		{"struct a { @unit32_t x; };", "unknown type unit32_t"},
		{"struct a { struct b @x; };", "unknown type struct b"},
		{"struct a { struct a @x; };", "struct a cannot contain itself"},
		{"struct a { void @x; };", "void has no size"},
		{"struct a { int x; char @x; };", "two members named 'x'"},
		{"struct a { int x; @union { int x; }; };", "two members named 'x'"},
		{"struct a { int x : @33; };", "from 1 to 32 bits"},
		{"struct a { float @x : 3; };", "must be an integer"},
		{"struct a { int x@[-1]; };", "cannot have -1 elements"},
		{"struct a { int x[@N]; };", "unknown constant 'N'"},
		{"struct a { int x[1 @/ 0]; };", "division by zero"},
		{"struct a { int x[@1.5]; };", "not an integer"},
		{"enum { A = 1 @<< 40 };", "cannot shift"},
		{"@struct a { int x;", "has no closing"},
		{"struct a {}; struct @a {};", "defined twice"},
		{"enum { A, @A };", "defined twice"},
		{"@long short x;", "'long short' is not a type"},
		{"struct a { int x __aligned@(3); };", "power of two"},
		{"typedef int v __attribute__((@vector_size(16)));", "changes the layout"},
		{"int x; @/* no end", "has no end"},
		{"#@if 1\n", "has no #endif"},
		{"#@defin X 1", "unknown directive"},
		{"#pragma pack(@3)", "takes 1, 2, 4"},
		{"#define J(a) a##_t\n@J(x) y;", "uses ##"},
		{"@_Static_assert(sizeof(int) == 8, \"\");", "does not hold"},
		{"struct a { char x@[1 << 29]; };", "at most 256 MiB"},
		{"struct a { char x[1 << 28], @y; };", "at most 256 MiB"},
		{bomb + "@A30", "more than 1000000 tokens"},
		{"int x[" + strings.Repeat("(", MaxNesting-1) + "@(1", "nested more than 100 deep"},
		{chain + "typedef t23 @last;", "more than 24 typedefs"},
		{"@" + strings.Repeat(" ", MaxText+1), "more than 1 MiB"},
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes() {
		// A mistake inside a macro is shown where the macro is used.
		place := strings.Index(strings.Replace(c[0], "__aligned@", "@", 1), "@")
		_, _, err := declare(strings.Replace(c[0], "@", "", 1))
		if problem, ok := errors.AsType[*diag.Error](err); !ok || problem.At.Start != place || !strings.Contains(problem.Message, c[1]) {
			t.Errorf("%.80s: got %.200v, want %q", c[0], err, c[1])
		}
	}
}

func FuzzDeclare(f *testing.F) {
	f.Add(header)
	for _, c := range mistakes() {
		if len(c[0]) < 200 {
			f.Add(strings.Replace(c[0], "@", "", 1))
		}
	}
	g := generate(10)
	for _, name := range g.order {
		f.Add(g.texts[name])
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, _, err := declare(text)
		if err != nil {
			if problem, ok := errors.AsType[*diag.Error](err); !ok || problem.At.File == nil || problem.At.End > len(text) || !strings.Contains(err.Error(), "^") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		for _, typ := range s.tags {
			size, err := btf.Sizeof(typ)
			if err != nil || target.Define(typ) == "" {
				t.Fatalf("%v has no size: %v", typ, err)
			}
			for _, m := range types.Members(typ) {
				width, _ := btf.Sizeof(m.Type)
				if m.BitfieldSize == 0 && int(m.Offset.Bytes())+width > size || int(m.Offset+m.BitfieldSize) > 8*size {
					t.Fatalf("%s lies outside %v", m.Name, typ)
				}
			}
		}
	})
}
