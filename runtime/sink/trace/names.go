package trace

import (
	"cmp"
	"strconv"
	"strings"
)

// Identifier turns a name into a C identifier. It keeps the runs of ASCII letters, digits and
// underscores, and joins them with underscores.
func Identifier(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_'
	})
	name = cmp.Or(strings.Join(words, "_"), "unnamed")
	if name[0] <= '9' {
		return "_" + name
	}
	return name
}

// Names is a set of names that are in use.
type Names map[string]bool

// Unique adds a name to the set and returns it. If the name is in use, it takes the first free one
// of name_2, name_3 and so on.
func (taken Names) Unique(name string) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	taken[free] = true
	return free
}
