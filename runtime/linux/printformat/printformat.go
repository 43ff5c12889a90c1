// Package printformat learns from a tracepoint's "print fmt" line how the kernel shows each field.
//
// That line is the arguments of a C call of printf, with all macros expanded. The package does not
// evaluate it. It recognises the shapes that give names to a field's values or bits, and the
// conversions for addresses. Any other field gets no Display. It may import the compiler's types,
// target and cdef.
package printformat

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

var (
	conversion = regexp.MustCompile(`%%|%[-+ #0]*(\*|\d*)(?:\.(\*|\d*))?[hlLzjt]*(p[[:alnum:]]*|[[:alpha:]])`)
	fieldUse   = regexp.MustCompile(`^(?:&?\s*REC->(\w+)|__get_(?:rel_)?(?:dynamic_array|sockaddr)\((\w+)\))$`)
	leadCast   = regexp.MustCompile(`^\([\w\s*]+\)\s*([(&_R].*)$`)
	namingCall = regexp.MustCompile(`^__print_(symbolic|flags)(?:_u64)?\s*\((.*)\)$`)
)

// Displays returns a function that says how the text after "print fmt:" shows a field, or gives nil
// if it does so plainly. The text's constants may name the kernel's enums and types. Looking those up
// is slow, so nothing is parsed until a field is asked for.
func Displays(text string, kernel *target.Kernel) func(field string) *types.Display {
	var mu sync.Mutex
	known := map[string]*types.Display{}
	return func(field string) *types.Display {
		mu.Lock()
		defer mu.Unlock()
		if _, seen := known[field]; !seen {
			known[field] = display(text, field, cdef.NewScope(kernel.Arch, kernel.Types))
		}
		return known[field]
	}
}

func display(text, field string, scope *cdef.Scope) *types.Display {
	p, args := parser{field, scope}, split(strings.ReplaceAll(text, "\n", " "), ',')
	if names := p.allNames(args[1:]); names != nil {
		return &types.Display{As: types.AsName, Names: names}
	}
	next := 1
	for _, verb := range conversion.FindAllStringSubmatch(args[0], -1) {
		if verb[0] == "%%" {
			continue
		}
		next += strings.Count(verb[1]+verb[2], "*")
		if as := notationOf(verb[3]); as != "" && next < len(args) {
			if mask, isField := p.operand(args[next]); isField && mask == -1 {
				return &types.Display{As: as}
			}
		}
		next++
	}
	return nil
}

// notationOf takes a conversion of the kernel's printk, without its %.
func notationOf(verb string) types.Notation {
	switch {
	case verb == "pI4" || verb == "pI6" || verb == "pI6c":
		return types.AsIP
	case strings.HasPrefix(verb, "pIS"):
		return types.AsSocket
	case verb == "pM":
		return types.AsMAC
	case verb == "pS" || verb == "ps":
		return types.AsCode
	}
	return ""
}

type parser struct {
	field string
	scope *cdef.Scope
}

// allNames joins the arguments that name different bits of the field.
func (p parser) allNames(args []string) (first *types.Names) {
	var last *types.Names
	covered := int64(0)
	for _, arg := range args {
		if !strings.Contains(arg, "REC->"+p.field) {
			continue
		}
		names := p.names(arg)
		switch {
		case names == nil && first != nil:
			names = p.mark(arg)
		case first != nil:
			if names.Before = " "; names.Zero == "0" {
				names.Zero = ""
			} else {
				names.Zero = " " + names.Zero
			}
		}
		switch {
		case names == nil || names.Mask&covered != 0:
			continue
		case first == nil:
			first = names
		default:
			last.Then = names
		}
		last, covered = names, covered|names.Mask
	}
	return first
}

// names recognises a call of __print_symbolic or __print_flags, also as in flags ? CALL : "none".
func (p parser) names(arg string) *types.Names {
	if test, yes, no, isChoice := choice(arg); isChoice {
		mask, isField := p.operand(test)
		zero, err := strconv.Unquote(no)
		names := p.names(yes)
		if !isField || err != nil || names == nil || names.Mask != mask {
			return nil
		}
		names.Zero = cmp.Or(zero, names.Zero)
		return names
	}
	call := namingCall.FindStringSubmatch(bare(arg))
	if call == nil {
		return nil
	}
	args := split(call[2], ',')
	mask, isField := p.operand(args[0])
	if !isField || len(args) < 2 {
		return nil
	}
	names := &types.Names{Mask: mask, Flags: call[1] == "flags"}
	if names.Flags {
		names.Separator, _ = strconv.Unquote(args[1])
	}
	for _, item := range args[1:] {
		// An item whose value cannot be worked out is left out, and that value is shown as a number.
		if pair := split(strings.Trim(item, "{}"), ','); len(pair) == 2 {
			value, err := p.scope.Evaluate(pair[0])
			if text, ok := literal(pair[1]); ok && err == nil {
				names.Items = append(names.Items, types.Name{Value: value, Text: text})
			}
		}
	}
	if names.Items == nil {
		return nil
	}
	zero, _ := names.Find(0)
	names.Zero = cmp.Or(zero, "0")
	return names
}

// mark recognises an argument such as state & 0x100 ? "+" : "", which adds a mark for one bit.
func (p parser) mark(arg string) *types.Names {
	test, yes, no, _ := choice(arg)
	bit, isField := p.operand(test)
	text, isText := literal(yes)
	if !isField || !isText || no != `""` || bit&(bit-1) != 0 {
		return nil
	}
	return &types.Names{Mask: bit, Items: []types.Name{{Value: bit, Text: text}}}
}

// operand recognises the field itself, or some of its bits, as in (long)(REC->state & 0xff).
func (p parser) operand(text string) (mask int64, isField bool) {
	text = bare(text)
	if use := fieldUse.FindStringSubmatch(text); use != nil {
		return -1, use[1]+use[2] == p.field
	}
	if cast := leadCast.FindStringSubmatch(text); cast != nil {
		return p.operand(cast[1])
	}
	sides := split(text, '&')
	if len(sides) != 2 {
		return 0, false
	}
	if mask, isField = p.operand(sides[0]); !isField {
		return 0, false
	}
	bits, err := p.scope.Evaluate(sides[1])
	return mask & bits, err == nil
}

// choice takes test ? yes : no apart.
func choice(text string) (test, yes, no string, isChoice bool) {
	if halves := split(bare(text), '?'); len(halves) == 2 {
		if branches := split(halves[1], ':'); len(branches) == 2 {
			return halves[0], branches[0], bare(branches[1]), true
		}
	}
	return "", "", "", false
}

// literal returns the value of a string, which C lets a macro write in several pieces.
func literal(text string) (value string, ok bool) {
	for text = bare(text); text != ""; ok = true {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return "", false
		}
		piece, _ := strconv.Unquote(quoted)
		value, text = value+piece, strings.TrimSpace(text[len(quoted):])
	}
	return value, ok
}

// bare removes the parentheses around a whole expression.
func bare(text string) string {
	for {
		text = strings.TrimSpace(text)
		if !strings.HasPrefix(text, "(") || indexOutside(text[1:], ')') != len(text)-2 || len(text) < 2 {
			return text
		}
		text = text[1 : len(text)-1]
	}
}

// split cuts a text at each separator that is outside all brackets and strings.
func split(text string, separator byte) (parts []string) {
	for {
		i := indexOutside(text, separator)
		if i < 0 {
			return append(parts, strings.TrimSpace(text))
		}
		parts, text = append(parts, strings.TrimSpace(text[:i])), text[i+1:]
	}
}

func indexOutside(text string, wanted byte) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == wanted && depth == 0:
			return i
		case c == '"' || c == '\'':
			quote = c
		case c == '(' || c == '{' || c == '[':
			depth++
		case c == ')' || c == '}' || c == ']':
			depth--
		}
	}
	return -1
}
