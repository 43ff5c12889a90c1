package cdef

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed library.txt
var libraryTypes string

// declareLibrary declares the C library's types for some included headers. Without them, a name such as struct msghdr
// would be found in the kernel's BTF, with another layout.
func (s *Scope) declareLibrary(included map[string]bool) {
	var text strings.Builder
	for _, section := range strings.Split(libraryTypes, "\n== ")[1:] {
		headers, types, _ := strings.Cut(section, "\n")
		if slices.ContainsFunc(strings.Fields(headers), func(name string) bool { _, has := included[name]; return has }) {
			text.WriteString(types + "\n")
		}
	}
	// The copy shares the types with s, and is safe from the script's macros.
	clean, source := *s, whole("library", text.String())
	clean.macros = predefined(s.arch)
	pre := newPreprocessor(&clean)
	pre.run(scan(source))
	for p := newParser(&clean, pre.output, source); !p.atEnd(); {
		p.declaration()
	}
}
