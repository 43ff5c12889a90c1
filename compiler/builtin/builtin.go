// Package builtin declares each of gtr's functions once, as a row of a table with typed
// parameters. The checker takes argument counts, defaults and limits from the table, and
// package manual generates the help, the reference page and the editor's definitions from it.
//
// The package holds data only, and of gtr it imports only compiler/types. The functions themselves are
// implemented in compiler/internal/sema for probes, and in runtime/lua/api for host code.
package builtin

import (
	"slices"
	"strings"
)

// A Side says where a builtin may be called.
type Side uint8

// The sides.
const (
	Probe Side = 1 << iota
	Host
	Both = Probe | Host
)

// A Builtin is a function that is defined before a script starts.
type Builtin struct {
	Name string // such as "pid" or "math.min"
	Side Side
	// Forms has each way to call it. There is one, unless the function takes other
	// arguments in a probe than in host code. Then the host's form comes first.
	Forms []Form
	// Signature is Forms as help shows them after the name, such as "(p [, max])".
	Signature string
	// Standard marks a function in Lua's own library that probes may call too.
	Standard bool
	Doc      string
}

// A Form is one way to call a builtin.
type Form struct {
	Params []Param
	// Results has the type of each result.
	Results []Type
}

// A Type is a type in the notation of the Lua language server, such as "string|nil".
// A name that starts with "gtr." is that of a Class.
type Type string

// A Param is a parameter of a builtin.
type Param struct {
	Name string // may be "" if it is Variadic
	Type Type
	// Shown, if set, stands for the parameter in a signature, in place of Name.
	Shown    string
	Optional bool
	// Variadic says that it takes any number of arguments. It is then the last parameter.
	Variadic bool
	// Default is the value that a probe uses if the argument is missing or nil. It is nil
	// if there is none, or if it depends on the other arguments.
	Default Constant
	// Limit, if not 0, says that the argument must be a constant integer from 1 to Limit.
	Limit int64
}

// A Constant is the default value of a parameter: an Int or a Text.
type Constant interface{ constant() }

type (
	// An Int is an integer constant.
	Int int64
	// A Text is a string constant.
	Text string
)

func (Int) constant()  {}
func (Text) constant() {}

// InProbes returns the form in which a probe calls the builtin.
func (b Builtin) InProbes() Form { return b.Forms[len(b.Forms)-1] }

// IsInLua54 reports whether Lua 5.4 itself has the function.
// The other Standard ones are gtr's additions to the string library.
func (b Builtin) IsInLua54() bool { return b.Standard && !slices.Contains(addedToLua(), b.Name) }

// Takes reports whether the form has a parameter for each of so many arguments.
func (f Form) Takes(arguments int) bool {
	return arguments <= len(f.Params) || len(f.Params) > 0 && f.Params[len(f.Params)-1].Variadic
}

// String returns the parameters as Lua's manual would write them: "(s [, i [, j]])".
func (f Form) String() string {
	var text strings.Builder
	optional := 0
	for i, p := range f.Params {
		switch {
		case p.Optional && i > 0:
			text.WriteString(" [, ")
		case p.Optional:
			text.WriteString("[")
		case i > 0:
			text.WriteString(", ")
		}
		if p.Optional {
			optional++
		}
		text.WriteString(p.String())
	}
	return "(" + text.String() + strings.Repeat("]", optional) + ")"
}

// String returns the parameter as a signature shows it.
func (p Param) String() string {
	switch {
	case p.Shown != "":
		return p.Shown
	case p.Variadic:
		return p.Name + "..."
	}
	return p.Name
}

// A Group is the builtins of one subject.
type Group struct {
	Title    string
	Builtins []Builtin
}

// All returns every builtin.
func All() (all []Builtin) {
	for _, group := range Groups() {
		all = append(all, group.Builtins...)
	}
	return all
}

// ByName returns all builtins, indexed by name.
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
