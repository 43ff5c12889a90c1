// Package symname relates linker symbols to names in the source. It demangles C++ and Rust,
// recognises compiler-made clones, and matches the patterns by which scripts name functions.
//
// It works on strings alone, and may import only the demangler and the internal helpers.
package symname

import (
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/parallel"
)

// IsMangled reports whether a symbol looks like a mangled C++ or Rust name.
func IsMangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R")
}

// Demangle returns a C++ or Rust symbol as the source spells it, without parameters. Any other
// symbol is returned unchanged.
func Demangle(symbol string) string {
	return demangled(symbol, demangle.NoParams, demangle.NoEnclosingParams)
}

// WithParameters is like Demangle, but keeps the parameter types, which tell overloads apart.
func WithParameters(symbol string) string {
	return withParameters(symbol, Demangle(symbol))
}

func withParameters(symbol, name string) string {
	full := demangled(symbol, demangle.NoClones)
	// A function template demangles with its result type in front, which is cut off here.
	return full[max(strings.Index(full, name+"("), 0):]
}

// Distinguish demangles many symbols, on all cores. A name in shown has its parameters if always is
// set, or if another symbol has the same name with other parameters.
func Distinguish(symbols []string, always bool) (names, shown []string) {
	const chunk = 512
	each := func(do func(i int)) {
		_ = parallel.For((len(symbols)+chunk-1)/chunk, runtime.GOMAXPROCS(0), func(n int) error {
			for i := n * chunk; i < min((n+1)*chunk, len(symbols)); i++ {
				do(i)
			}
			return nil
		})
	}
	names, shown = make([]string, len(symbols)), make([]string, len(symbols))
	each(func(i int) { names[i] = Demangle(symbols[i]) })
	// first[i] is the first symbol that has the name of symbol i, and stands for all of them.
	indexes, first := make(map[string]int, len(symbols)), make([]int, len(symbols))
	shared, overloaded := make([]bool, len(symbols)), make([]bool, len(symbols))
	for i, name := range names {
		if j, known := indexes[name]; known {
			first[i], shared[j] = j, true
		} else {
			first[i], indexes[name] = i, i
		}
	}
	each(func(i int) {
		if always || shared[first[i]] {
			shown[i] = withParameters(symbols[i], names[i])
		}
	})
	for i, j := range first {
		overloaded[j] = overloaded[j] || always || shown[i] != shown[j]
	}
	for i, j := range first {
		if !overloaded[j] {
			shown[i] = names[i]
		}
	}
	return names, shown
}

func demangled(symbol string, options ...demangle.Option) (name string) {
	const maxLengthBits = 12
	if name = symbol; IsMangled(symbol) {
		defer guard.Recover(nil)()
		name = demangle.Filter(symbol, append(options, demangle.NoABITags, demangle.MaxLength(maxLengthBits))...)
	}
	return name
}

// cloneSuffix matches the suffixes that GCC and LLVM add to name clones and parts of a
// function.
var cloneSuffix = regexp.MustCompile(`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq|specialized)(\.[0-9A-F]+)?)+$`)

// SplitClone splits "f.isra.0.cold" into "f" and ".isra.0.cold".
func SplitClone(symbol string) (original, suffix string) {
	// The regular expression is slow, so it is tried only on symbols whose ending could match.
	if i := strings.LastIndexByte(symbol, '.'); i >= 0 && (symbol[i:] == ".cold" || symbol[i:] == ".localalias" || i+1 < len(symbol) && symbol[i+1] <= '9') {
		suffix = cloneSuffix.FindString(symbol)
	}
	return symbol[:len(symbol)-len(suffix)], suffix
}

// mangledWords returns the identifiers in a name or pattern that must appear unchanged in its mangled
// form. Mangling abbreviates std:: names and operators, and encodes types and non-ASCII letters.
func mangledWords(name string) (words []string) {
	if strings.ContainsAny(name, "<({ ") || strings.Contains(name, "std::") || strings.Contains(name, "operator") {
		return nil
	}
	// Words are also split at dots, because a pattern may leave out the Go type arguments that
	// come before a dot.
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == ':' || r == '.' }) {
		if at := strings.IndexAny(word, "*?"); at >= 0 {
			if word = word[:at]; !strings.HasPrefix(name, word) || mayStartInventedName(word) {
				continue
			}
		}
		if word = strings.TrimPrefix(word, "~"); word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r > '~' }) {
			words = append(words, word)
		}
	}
	return words
}

// mayStartInventedName reports whether the start of a pattern may match words that the demangler
// makes up, as in "non-virtual thunk to f". Spaces do not count in a match.
func mayStartInventedName(start string) bool {
	const invented = "std operator TLS VTT construction covariant guard hidden java non reference template thread transaction typeinfo virtual vtable invocation initializer"
	return slices.ContainsFunc(strings.Fields(invented), func(word string) bool {
		return strings.HasPrefix(word, start) || strings.HasPrefix(start, word) && !strings.HasPrefix(start, word+"_")
	})
}

func containsAll(symbol string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(symbol, word) })
}

// DemanglesTo reports whether a symbol is a mangled form of a name.
func DemanglesTo(symbol, name string) bool {
	return IsMangled(symbol) && containsAll(symbol, mangledWords(name)) && Demangle(symbol) == name
}

// LastWord returns the unqualified name of a function or type, without namespaces, classes,
// template arguments and parameters. For any operator it returns "operator".
func LastWord(name string) string {
	name = strings.ReplaceAll(name, "(anonymous namespace)::", "")
	if strings.Contains(name, "operator") {
		return "operator"
	}
	name, _, _ = strings.Cut(WithoutTypeArguments(name), "(")
	return strings.TrimSpace(name[strings.LastIndex(name, ":")+1:])
}

// WithoutTypeArguments removes the type arguments from a name: those in <> for C++ and Rust,
// and those in [] for Go.
func WithoutTypeArguments(name string) string {
	var kept []byte
	depth := 0
	for i := range len(name) {
		switch c := name[i]; {
		case (c == '<' || c == '[') && (depth > 0 || i > 0 && name[i-1] != '<' && !strings.HasSuffix(name[:i], "operator")):
			if depth++; depth == 1 {
				kept = []byte(strings.TrimSuffix(string(kept), "::")) // as in Rust's f::<T>
			}
		case (c == '>' || c == ']') && depth > 0:
			depth--
		case depth == 0:
			kept = append(kept, c)
		}
	}
	return string(kept)
}
