// Package cdef parses C declarations, and lays their types out as gcc does on x86-64 and arm64.
//
// It reads structs, unions, enums and typedefs, and has enough of a preprocessor for text that is
// pasted from a header: macros, conditions and #pragma pack. It reads no other file. Functions and
// variables are parsed and then dropped. The resulting types are BTF, like all C types in gtr.
//
// The text goes through scan.go, preprocess.go and declaration.go in turn. The package imports only
// dsl, types and target.
package cdef

import (
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// The limits on one text.
const (
	// MaxText is its length in bytes.
	MaxText = 1 << 20
	// MaxTokens bounds the tokens that its macros expand to, all together.
	MaxTokens = 1_000_000
	// MaxNesting bounds the nesting of macros, declarations and expressions.
	MaxNesting = 100
	// MaxDerivations bounds a chain of typedefs, pointers and arrays. The btf package gives up on a
	// chain of 32, and takes it for a cycle.
	MaxDerivations = 24
	// MaxSize is the size of a type in bytes. BTF counts offsets in bits, and has 32 bits for them.
	MaxSize = 256 << 20
)

// A Scope holds what has been declared so far. It never changes, so a probe can keep the one that
// was current when it was declared.
type Scope struct {
	arch  *target.Arch
	outer target.Types

	tags, typedefs map[string]btf.Type
	enumerators    map[string]integer
	macros         map[string]*macro
	// alignments has the alignment of each struct and union, and of each typedef that sets one.
	// BTF has no place for it.
	alignments map[btf.Type]int64
}

// NewScope returns a scope in which nothing is declared. Declarations may use the types and enum
// constants of outer, unless that is nil.
func NewScope(arch *target.Arch, outer target.Types) *Scope {
	return &Scope{
		arch: arch, outer: outer, tags: map[string]btf.Type{}, typedefs: map[string]btf.Type{},
		enumerators: map[string]integer{}, macros: predefined(arch), alignments: map[btf.Type]int64{},
	}
}

// A Constant is an enum's constant, or a macro that expands to an integer.
type Constant struct {
	Name  string
	Value int64
}

// Declare returns a scope with the declarations in source added, and the constants among them. A
// name that s already has is replaced. The error is a *diag.Error with a place in source, unless
// the outer types could not be read.
func (s *Scope) Declare(source diag.Span) (_ *Scope, _ []Constant, err error) {
	defer recoverFailure(&err)
	next := *s
	next.tags, next.typedefs, next.enumerators = maps.Clone(s.tags), maps.Clone(s.typedefs), maps.Clone(s.enumerators)
	next.macros, next.alignments = maps.Clone(s.macros), maps.Clone(s.alignments)

	pre := newPreprocessor(&next)
	p := newParser(&next, pre.run(scan(source)), source)
	for !p.atEnd() {
		p.declaration()
	}
	return &next, append(p.constants, pre.constants()...), nil
}

// Evaluate returns the value of an integer constant expression.
func (s *Scope) Evaluate(expression string) (_ int64, err error) {
	defer recoverFailure(&err)
	source := whole("expression", expression)
	return s.evaluate(newPreprocessor(s).expand(scan(source)), source).value, nil
}

// Locate returns the place of a text that a script passes in the expression at a span. That is a
// part of the script if the text is written there without escapes, and otherwise a file of its own.
func Locate(text string, at diag.Span) diag.Span {
	if at.File != nil {
		for _, from := range []int{at.Start, 0} {
			if i := strings.Index(at.File.Text[from:], text); i >= 0 {
				return diag.Span{File: at.File, Start: from + i, End: from + i + len(text)}
			}
		}
	}
	return whole("cdef", text)
}

func whole(name, text string) diag.Span {
	return diag.Span{File: diag.NewFile(name, text), End: len(text)}
}

// Over returns the types of s, followed by those of other. A nil Scope has none.
func (s *Scope) Over(other target.Types) target.Types {
	if s == nil {
		return other
	}
	return layered{s, other}
}

type layered struct {
	own   *Scope
	other target.Types // may be nil
}

func (l layered) Named(name string) ([]btf.Type, error) {
	found := slices.DeleteFunc([]btf.Type{l.own.tags[name], l.own.typedefs[name]}, func(t btf.Type) bool { return t == nil })
	if l.other == nil {
		return found, nil
	}
	more, err := l.other.Named(name)
	if len(found) > 0 {
		err = nil // A script that declares its own types must work on a kernel that has none.
	}
	return append(found, more...), err
}

func (l layered) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(l.own.tags)), maps.Keys(l.own.typedefs))
	if l.other == nil {
		return names
	}
	return append(names, l.other.Names()...)
}

func (l layered) Enumerator(name string) (int64, bool, error) {
	if n, found := l.own.enumerators[name]; found || l.other == nil {
		return n.value, found, nil
	}
	return l.other.Enumerator(name)
}

// A failure is the panic that carries an error out of the parser.
type failure struct{ error }

func fail(at diag.Span, hint, format string, args ...any) {
	panic(failure{diag.Errorf(at, format, args...).WithHint(hint)})
}

// A pastLimit is a failure that ends all work on the text, even where other failures are ignored.
type pastLimit struct{ *diag.Error }

func recoverFailure(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.error
	case pastLimit:
		*err = r.Error
	default:
		panic(r)
	}
}

// A nesting counts how deep a recursion has gone.
type nesting int

// enter goes one level deeper, and returns the function that comes back.
func (n *nesting) enter(at diag.Span) (leave func()) {
	if *n++; *n > MaxNesting {
		panic(pastLimit{diag.Errorf(at, "this is nested more than %d deep", MaxNesting)})
	}
	return func() { *n-- }
}
