package main

import (
	"errors"
	"go/constant"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// macros holds the #defines and enumerators of some C headers. It ignores #if, and keeps the first definition of each
// name. That is right for a header that overrides a generic one, provided that it is read first.
type macros struct {
	names []string // in the order of their definitions
	text  map[string]string
}

var (
	anyComment = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`)
	directive  = regexp.MustCompile(`(?m)^\s*#.*$`)
	// The first group is an enum's body, and the other two are a macro's name and text.
	enumOrDefine = regexp.MustCompile(`(?m)\benum\s*\w*\s*\{([^}]*)\}|^\s*#\s*define\s+(\w+)[ \t]+(.*)$`)
	cast         = regexp.MustCompile(`\((__force\s+)?(\w+_t|unsigned( \w+)?|int|__u\d+)\)`)
	bit          = regexp.MustCompile(`\b_?BIT(UL|ULL)?\(`)
	word         = regexp.MustCompile(`\w+`)
)

// readMacros reads headers for a GOARCH. A header under asm/ may be missing, since each architecture has its own.
func readMacros(source, arch string, headers []string) (*macros, error) {
	m := &macros{text: map[string]string{}}
	for _, header := range headers {
		root, isOwn := source, strings.HasPrefix(header, "asm/")
		if isOwn {
			root = filepath.Join(source, "arch", strings.Replace(arch, "amd64", "x86", 1))
		}
		text, err := os.ReadFile(filepath.Join(root, "include/uapi", header))
		if err != nil && (!isOwn || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		code := anyComment.ReplaceAllString(strings.ReplaceAll(string(text), "\\\n", " "), "")
		for _, match := range enumOrDefine.FindAllStringSubmatch(code, -1) {
			if match[2] != "" {
				m.define(match[2], match[3])
			} else {
				m.defineEnum(match[1])
			}
		}
	}
	return m, nil
}

func (m *macros) define(name, text string) {
	if _, known := m.text[name]; !known {
		m.names, m.text[name] = append(m.names, name), text
	}
}

func (m *macros) defineEnum(body string) {
	next := "0"
	for item := range strings.SplitSeq(directive.ReplaceAllString(body, ""), ",") {
		name, text, hasValue := strings.Cut(item, "=")
		if name = strings.TrimSpace(name); !hasValue {
			text = next
		}
		m.define(name, strings.Join(strings.Fields(text), " "))
		next = name + " + 1"
	}
}

// value evaluates a macro. The integer expressions in the headers are also Go's, once their casts and suffixes are gone.
func (m *macros) value(name string) (int64, bool) {
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, m.expand(name, 0))
	if err != nil || result.Value == nil {
		return 0, false
	}
	return constant.Int64Val(constant.ToInt(result.Value))
}

func (m *macros) expand(name string, depth int) string {
	const deepest = 100 // an enumerator refers to the one before it
	text, known := m.text[name]
	switch {
	case name[0] >= '0' && name[0] <= '9':
		return strings.TrimRight(name, "uUlL")
	case !known || depth > deepest:
		return name
	}
	text = strings.ReplaceAll(bit.ReplaceAllString(cast.ReplaceAllString(text, ""), "1<<("), "~", "^")
	return "(" + word.ReplaceAllStringFunc(text, func(inner string) string { return m.expand(inner, depth+1) }) + ")"
}
