// Package cdef parses C declarations, and lays their types out as gcc does on x86-64 and arm64.
//
// It reads structs, unions, enums and typedefs, and has enough of a preprocessor for text that is
// pasted from a header: macros, conditions and #pragma pack. It reads no file itself. An #include of a
// common header gives that header's constants from a table, in headers.go, and the C library's
// types, in library.go. Functions and variables are parsed and then dropped. The resulting types
// are BTF, like all C types in gtr.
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
	enums          map[string]*btf.Enum // by the names of their constants
	macros         map[string]*macro
	fromHeaders    map[string]headerConstant
	missing        []diag.Span
	read           HeaderReader // may be nil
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
		enums: map[string]*btf.Enum{}, fromHeaders: map[string]headerConstant{},
	}
}

// A HeaderReader returns the file that an #include in another file names, or nil to leave the header to the table.
type HeaderReader func(name string, isQuoted bool, from *diag.File) *diag.File

// Reading returns a scope like s, whose later declarations get their own headers from read. They must mean what they
// do to a C compiler, so an #if may not use a name that only the compiler or a real header might define.
func (s *Scope) Reading(read HeaderReader) *Scope {
	next := *s
	next.read = read
	return &next
}

func (s *Scope) readHeader(name string, at diag.Span) *diag.File {
	if s.read == nil {
		return nil
	}
	return s.read(name, strings.HasPrefix(at.Text(), `"`), at.File)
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
	next.enums, next.missing = maps.Clone(s.enums), slices.Clip(s.missing)

	pre := newPreprocessor(&next)
	if pre.run(scan(source)); len(pre.included) > 0 {
		next.declareLibrary(pre.included)
	}
	p := newParser(&next, pre.output, source)
	for !p.atEnd() {
		p.declaration()
	}
	return &next, slices.Concat(p.constants, pre.constants(), pre.headerConstants()), nil
}

// Macro returns the text that a macro without parameters expands to. It returns false for one that cdef cannot expand.
// A header's enum constant counts as a macro only if the outer types lack it.
func (s *Scope) Macro(name string) (body string, ok bool) {
	m := s.macros[name]
	if m == nil {
		return s.headerMacro(name)
	}
	if m.params != nil {
		return "", false
	}
	var tokens []token
	var err error
	func() {
		defer recoverFailure(&err)
		tokens = newPreprocessor(s).expand([]token{m.name})
	}()
	words := make([]string, len(tokens))
	for i, t := range tokens {
		if words[i], ok = s.headerMacro(t.text); !ok {
			words[i] = t.text
		}
	}
	return strings.Join(words, " "), err == nil
}

func (s *Scope) headerMacro(name string) (body string, ok bool) {
	constant, found := s.fromHeaders[name]
	if _, isOwn := s.enumerators[name]; isOwn || !found {
		return "", false
	}
	if constant.isEnumerator && s.outer != nil {
		if _, isOuter, _ := s.outer.Enumerator(name); isOuter {
			return "", false
		}
	}
	return constant.text, true
}

// Enumerator returns a constant of a declared enum, and that enum.
func (s *Scope) Enumerator(name string) (*btf.Enum, int64, bool) {
	n, found := s.enumerators[name]
	return s.enums[name], n.value, found
}

// MissingHeaders returns the names, with their quotes or brackets, of the included headers that gtr knows nothing of.
// Declare skips them.
func (s *Scope) MissingHeaders() []diag.Span { return s.missing }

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

// Sources returns where a C type's name is looked up, in order. program has the types of a probed program, or is nil.
func (s *Scope) Sources(program, kernel target.Types) []target.Types {
	if program == nil {
		return []target.Types{s.Over(kernel)}
	}
	return []target.Types{s.Over(program), kernel}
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
