package cdef

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

// headerTable has the constants of the headers that #include knows. internal/gen writes it, and describes its form.
//
//go:embed headers.txt
var headerTable string

// A headerEntry is what the table has for one header.
type headerEntry struct {
	includes []string
	lines    []string
}

var knownHeaders = sync.OnceValue(func() map[string]*headerEntry {
	headers, current := map[string]*headerEntry{}, new(headerEntry)
	for line := range strings.Lines(headerTable) {
		if line[0] == '\t' {
			current.lines = append(current.lines, line)
		} else if words := strings.Fields(line); line[0] != '#' {
			current = &headerEntry{includes: words[1:]}
			headers[words[0]] = current
		}
	}
	return headers
})

// A headerConstant is a macro or an enum's constant from the table. It is looked up only when the text does not define
// the name, and so it never changes the meaning of a name that the text declares.
type headerConstant struct {
	// text is a number, or an expression over the kernel's enums if the value depends on the kernel's version.
	text         string
	isEnumerator bool
}

// isKernelHeader reports whether a header's name is in one of the kernel's folders. BTF has the types of all of those.
func isKernelHeader(name string) bool {
	folder, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"linux", "net", "uapi", "asm", "asm-generic", "scsi", "trace", "drm", "rdma", "sound", "crypto", "acpi", "kvm", "xen"}, folder)
}

// include carries out an #include.
func (p *preprocessor) include(line cursor) {
	at := line.peek().at.To(line.end)
	name := strings.Trim(at.Text(), `<>"`)
	if file := p.readHeader(name, at); file != nil {
		defer p.depth.enter(at)()
		p.run(p.spend(nil, at, scan(whole(file.Name, file.Text))...))
		return
	}
	switch known := strings.TrimPrefix(name, "uapi/"); {
	case knownHeaders()[known] != nil:
		p.addHeader(known, true)
	case isKernelHeader(name):
		p.addHeader("linux/kernel.h", false)
	default:
		p.missing = append(p.missing, at)
	}
}

// addHeader adds the constants of a header, and of all that it includes. Of two values for one name, the first counts.
func (p *preprocessor) addHeader(name string, isNamed bool) {
	if wasNamed, seen := p.included[name]; seen && (wasNamed || !isNamed) {
		return
	}
	if len(p.included) == 0 { // The scope before this one still uses the map.
		p.fromHeaders = maps.Clone(p.fromHeaders)
	}
	p.included[name] = isNamed
	header := knownHeaders()[name]
	for _, line := range header.lines {
		words := strings.Fields(line)
		if words[0] != "all" && words[0] != p.arch.Name {
			continue
		}
		for _, word := range words[2:] {
			constant, text, _ := strings.Cut(word, "=")
			if _, taken := p.fromHeaders[constant]; !taken {
				p.fromHeaders[constant] = headerConstant{text, words[1] == "enum"}
			}
			// Finding the kernel's enums takes time, so only a header that the text names has its own worked out.
			if isNamed || text[0] != '(' {
				p.offered = append(p.offered, constant)
			}
		}
	}
	for _, other := range header.includes {
		p.addHeader(other, false)
	}
}

// headerConstants returns the constants of the text's headers, without those whose names it has taken for its own.
func (p *preprocessor) headerConstants() (constants []Constant) {
	seen := map[string]bool{}
	for _, name := range p.offered {
		constant, remains := p.fromHeaders[name]
		if _, isOwn := p.enumerators[name]; isOwn || !remains || seen[name] || p.macros[name] != nil {
			continue
		}
		seen[name] = true
		p.unlessFails(func() { constants = append(constants, Constant{name, p.valueOf(constant).value}) })
	}
	return constants
}

func (s *Scope) valueOf(constant headerConstant) integer {
	source := whole("header", constant.text)
	return s.evaluate(scan(source), source)
}
