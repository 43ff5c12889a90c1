// Package builtin declares each of gtr's functions once, for the checker, the
// host runtime and the reference.
package builtin

// A Side says where a builtin may be called.
type Side uint8

// The sides.
const (
	Probe Side = 1 << iota
	Host
	Both = Probe | Host
)

// A Builtin is a function that a script finds defined.
type Builtin struct {
	Name      string // such as "pid" or "math.min"
	Signature string // what follows the name: "(p [, max])"
	Side      Side
	// Standard marks a function of Lua's own library that probes may call too.
	Standard bool
	Doc      string
}

// Lookup finds a builtin by name.
func Lookup(name string) (Builtin, bool) {
	for _, b := range All() {
		if b.Name == name {
			return b, true
		}
	}
	return Builtin{}, false
}
