// Package option parses the part of the command line that belongs to a script: the options that it
// declares by calling option(), and its arguments. It also parses durations and sizes, and reads
// the comment at the top of a script.
//
// The parser is written by hand because a flag library needs all flags before it starts. A script
// declares its options one by one while it runs, and needs each value at once. So NewSet first
// finds the declarations that show in the script's text, and each Declare then reads the words
// again.
//
// It imports only the packages under dsl, and compiler/capture for the options' values.
package option

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

// A UsageError says that the command line is wrong.
type UsageError struct{ Problem, Hint string }

func (e *UsageError) Error() string { return diag.Hinted(e.Problem, e.Hint) }

// An Option is what one call of option() declares.
type Option struct {
	Name    string
	Default capture.Value // nil, a boolean, a number or a string
	Help    string
	Unit    Unit // of a number, or ""
}

// A Set is a script's options, and the words that were given for them.
type Set struct {
	Words []string
	// Taken names gtr's own flags that came after the script's name, and so are not in Words.
	Taken []string

	declared []Option
	// isSwitch has every option that is known so far. It is true for those that take no value.
	isSwitch map[string]bool
	// mayHaveMore says that the script may declare options that its text does not show: it loads
	// other code, or computes an option's name.
	mayHaveMore bool
}

// NewSet returns the options that a script declares with a literal name. It finds them in the
// syntax tree, because gtr must tell them from its own flags before the script runs.
func NewSet(script *syntax.Function) *Set {
	s := &Set{isSwitch: map[string]bool{}}
	accounted := map[*syntax.Name]bool{}
	syntax.Walk(script, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Call:
			switch callee, literal := literalCall(n); {
			case callee == nil:
			case callee.Name == "option":
				_, s.isSwitch[literal] = n.Args[min(1, len(n.Args)-1)].(*syntax.Bool)
				accounted[callee] = true
			case callee.Name == "require":
				accounted[callee] = literal == "linux" || literal == "json"
			}
		case *syntax.Name:
			canDeclare := slices.Contains([]string{"option", "require", "dofile", "load", "loadfile", "_G"}, n.Name)
			s.mayHaveMore = s.mayHaveMore || canDeclare && n.Var == nil && !accounted[n]
		}
		return true
	})
	return s
}

// literalCall matches a call of a global whose first argument is a string literal.
func literalCall(call *syntax.Call) (global *syntax.Name, literal string) {
	callee, isName := call.Func.(*syntax.Name)
	if !isName || callee.Var != nil || call.Method != nil || len(call.Args) == 0 {
		return nil, ""
	}
	if text, ok := call.Args[0].(*syntax.String); ok {
		return callee, text.Value
	}
	return nil, ""
}

// AllKnown reports whether the script's text shows all the options that it can have.
func (s *Set) AllKnown() bool { return !s.mayHaveMore }

// AllDeclared reports whether the script can declare no more options.
func (s *Set) AllDeclared() bool { return s.AllKnown() && len(s.declared) == len(s.isSwitch) }

// Spell returns an option's name with its dashes: -x or --name.
func Spell(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// IsFlag reports whether a word looks like an option or a flag. "-" and "-5" do not.
func IsFlag(word string) bool {
	_, isNumber := number.Parse(word)
	return len(word) > 1 && word[0] == '-' && !isNumber
}

// A use is one option on the command line.
type use struct {
	name, value string
	words       int  // how many it takes up; 0 if it is not one of the script's options
	complete    bool // false if its value is missing
}

func (s *Set) read(words []string) use {
	if !IsFlag(words[0]) {
		return use{}
	}
	typed, value, hasValue := strings.Cut(words[0], "=")
	name := strings.TrimPrefix(typed[1:], "-")
	isSwitch, known := s.isSwitch[name]
	positive, negated := strings.CutPrefix(typed, "--no-")
	switch {
	case !known && negated && !hasValue && s.isSwitch[positive]:
		return use{positive, "false", 1, true}
	case !known || typed != Spell(name) && typed != "--"+name:
		return use{}
	case hasValue:
		return use{name, value, 1, true}
	case isSwitch:
		return use{name, "true", 1, true}
	case len(words) > 1:
		return use{name, words[1], 2, true}
	}
	return use{name: name, words: 1}
}

// Claims returns how many of the leading words make up one of the script's options, or 0.
func (s *Set) Claims(words []string) int { return s.read(words).words }

// split sorts Words into uses of known options and all the rest.
func (s *Set) split() (uses []use, rest []string) {
	for words := s.Words; len(words) > 0; {
		u := s.read(words)
		if u.words > 0 {
			uses = append(uses, u)
		} else {
			rest = append(rest, words[0])
		}
		words = words[max(u.words, 1):]
	}
	return uses, rest
}

// Arguments returns the words that are neither options nor their values.
func (s *Set) Arguments() []string {
	_, rest := s.split()
	return slices.DeleteFunc(rest, IsFlag)
}

// Values returns the values that were given for the options that take one.
func (s *Set) Values() (values []string) {
	uses, _ := s.split()
	for _, u := range uses {
		if !s.isSwitch[u.name] {
			values = append(values, u.value)
		}
	}
	return values
}

// Declare adds an option, and returns its value. A wrong value is a *UsageError.
func (s *Set) Declare(option Option) (capture.Value, error) {
	if slices.Contains(s.Taken, option.Name) {
		return nil, &UsageError{
			Problem: fmt.Sprintf("%s was taken for gtr's own flag before the script declared it", Spell(option.Name)),
			Hint:    "an option wins over gtr's flag only if the script itself declares it, with its name in quotes",
		}
	}
	if !slices.ContainsFunc(s.declared, func(o Option) bool { return o.Name == option.Name }) {
		s.declared = append(s.declared, option)
	}
	_, s.isSwitch[option.Name] = option.Default.(capture.Bool)
	value := option.Default
	uses, _ := s.split()
	for _, u := range uses {
		if u.name == option.Name {
			var err error
			if value, err = option.parse(u); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

func (o Option) parse(u use) (capture.Value, error) {
	if !u.complete {
		return nil, &UsageError{Problem: Spell(o.Name) + " needs a value"}
	}
	_, wanted := o.Unit.words()
	switch o.Default.(type) {
	case capture.Bool:
		if on, err := strconv.ParseBool(u.value); err == nil {
			return capture.Bool(on), nil
		}
		wanted = "true or false"
	case capture.Int, capture.Float:
		if n, ok := number.Parse(u.value); ok && n.IsFloat {
			return capture.Float(n.Float), nil
		} else if ok {
			return capture.Int(n.Int), nil
		}
		if n, ok := o.Unit.parse(u.value); ok {
			return capture.Float(n), nil
		}
	default:
		return capture.String(u.value), nil
	}
	return nil, &UsageError{Problem: fmt.Sprintf("%s takes %s, not %q", Spell(o.Name), wanted, u.value)}
}

// CheckWords returns a *UsageError for the first word that looks like an option but is not one.
// Its hint may also suggest one of gtr's own flags.
func (s *Set) CheckWords(flags []string) error {
	_, rest := s.split()
	i := slices.IndexFunc(rest, IsFlag)
	if i < 0 {
		return nil
	}
	return Unknown(rest[i], slices.AppendSeq(slices.Clone(flags), maps.Keys(s.isSwitch)))
}

// Unknown returns the error for an unknown option, with a hint that suggests any similar names.
func Unknown(word string, names []string) *UsageError {
	typed, _, _ := strings.Cut(word, "=")
	misses := diag.NearMisses(strings.TrimLeft(typed, "-"), names)
	if name := strings.TrimLeft(typed, "-"); slices.Contains(names, name) {
		misses = []string{name}
	}
	for i, name := range misses {
		misses[i] = Spell(name)
	}
	err := &UsageError{Problem: "unknown option " + typed, Hint: "--help lists the options"}
	if hint := ForeignHint(typed); hint != "" {
		err.Hint = hint
	} else if len(misses) > 0 {
		err.Hint = "did you mean " + diag.List(misses, "or") + "?"
	}
	return err
}
