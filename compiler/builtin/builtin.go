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
	// Types has the LuaLS type of each parameter, and after "->" of each result; " | "
	// parts it as it does Signature. It is "" for what Lua itself has.
	Types string
	Side  Side
	// Standard marks a function of Lua's own library that probes may call too.
	Standard bool
	Doc      string
}

// A Group is the builtins of one subject.
type Group struct {
	Title    string
	Builtins []Builtin
}

// ByName returns an index of them all.
func ByName() map[string]Builtin {
	index := map[string]Builtin{}
	for _, b := range All() {
		index[b.Name] = b
	}
	return index
}

// Lookup finds one builtin by name.
func Lookup(name string) (Builtin, bool) {
	b, found := ByName()[name]
	return b, found
}
