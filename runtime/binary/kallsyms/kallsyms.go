// Package kallsyms parses /proc/kallsyms, and converts between kernel addresses and names.
//
// It keeps the symbols in one slice sorted by address. The kernel gives no sizes, so a symbol
// is taken to end where the next one starts. It imports only the standard library.
package kallsyms

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// A Symbol is one line of /proc/kallsyms.
type Symbol struct {
	Name    string
	Module  string // "" for the kernel proper
	Address uint64
	Kind    byte // as nm prints it
}

// IsCode reports whether the symbol is in a text section.
func (s Symbol) IsCode() bool {
	return s.Kind == 't' || s.Kind == 'T' || s.Kind == 'w' || s.Kind == 'W'
}

// A Table has the symbols of a kernel and its modules. It is safe for concurrent use.
type Table struct {
	symbols []Symbol // by address; aliases keep the kernel's order, best name first
}

// maxLastSize is the size assumed for the last symbol of the kernel or of a module, since no
// following symbol marks its end.
const maxLastSize = 16 << 10

// Parse reads text in the format of /proc/kallsyms.
func Parse(text string) (*Table, error) {
	symbols := make([]Symbol, 0, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		hex, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		address, err := strconv.ParseUint(hex, 16, 64)
		if err != nil || len(rest) < 2 || rest[1] != ' ' {
			return nil, fmt.Errorf("malformed symbol line %q", line)
		}
		name, module, _ := strings.Cut(rest[2:], "\t")
		// Names that start with $ mark the starts of code and data on arm64, and names that
		// start with .L are assembler labels.
		if name != "" && name[0] != '$' && !strings.HasPrefix(name, ".L") {
			symbols = append(symbols, Symbol{name, strings.Trim(module, "[]"), address, rest[0]})
		}
	}
	slices.SortStableFunc(symbols, func(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return &Table{symbols}, nil
}

// All returns every symbol, by address. The caller must not change the slice.
func (k *Table) All() []Symbol {
	return k.symbols
}

// Hidden reports whether the kernel showed every address as 0, as it does to a reader without
// the privilege.
func (k *Table) Hidden() bool {
	return len(k.symbols) == 0 || k.symbols[len(k.symbols)-1].Address == 0
}

// Named returns the symbols with a name, by address.
func (k *Table) Named(name string) []Symbol {
	var found []Symbol
	// A run looks up so few names that building an index would cost more than it saves.
	for i := range k.symbols {
		if k.symbols[i].Name == name {
			found = append(found, k.symbols[i])
		}
	}
	return found
}

// At returns the symbols that start exactly at an address.
func (k *Table) At(address uint64) []Symbol {
	end := k.firstAbove(address)
	start := end
	for start > 0 && k.symbols[start-1].Address == address {
		start--
	}
	return k.symbols[start:end:end]
}

// Lookup returns the symbol that an address lies in, and the offset from its start.
func (k *Table) Lookup(address uint64) (symbol Symbol, offset uint64, found bool) {
	next := k.firstAbove(address)
	// Per-CPU variables are listed by small offsets, which are not addresses.
	if next == 0 || k.symbols[next-1].Address>>63 == 0 {
		return Symbol{}, 0, false
	}
	symbol = k.At(k.symbols[next-1].Address)[0]
	if address >= k.End(symbol) {
		return Symbol{}, 0, false
	}
	return symbol, address - symbol.Address, true
}

// End returns the address at which a symbol ends, at the latest.
func (k *Table) End(s Symbol) uint64 {
	limit := max(s.Address+maxLastSize, s.Address)
	next := k.firstAbove(s.Address)
	if next == len(k.symbols) {
		return limit
	}
	if following := k.symbols[next]; following.Module == s.Module {
		return following.Address
	}
	return min(limit, k.symbols[next].Address)
}

func (k *Table) firstAbove(address uint64) int {
	return sort.Search(len(k.symbols), func(i int) bool { return k.symbols[i].Address > address })
}
