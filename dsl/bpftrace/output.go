package bpftrace

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

// printable returns a value as gtr can print it by itself, or else together with its type, for the host to format.
func (t *translator) printable(v value) value {
	switch {
	case v.kind == boolean, v.isName, v.kind == text && (v.traced || !v.hasControls), v.kind == inet && !v.mayBeUnset:
		return v
	case v.kind == integer && t.enumOf(v.valueType) == nil && (v.signed || v.isNonNegative()):
		return v
	}
	return t.described(t.descriptor(v.valueType, true), v)
}

func (t *translator) described(descriptor string, v value) value {
	return prefix(v.valueType, "bt.as(%s, %s)", descriptor, v.code)
}

func (t *translator) print(c *ast.Call) value {
	if t.wholeMap(c.Args[0]) != nil {
		return t.printMap(c, "bt.print_map")
	} else if len(c.Args) > 1 {
		fail(c.At, "print takes more than one argument only for a map")
	}
	return t.do("bt.print", t.printable(t.plainOf(c.Args[0])))
}

func (t *translator) printMap(c *ast.Call, function string) value {
	checkCount(c, 1, 3)
	args := []value{prefix(voidType, "%s", t.wholeMap(c.Args[0]).lua)}
	for _, arg := range c.Args[1:] {
		args = append(args, number(t.constantInt(arg, "an argument of print", 0, math.MaxUint32)))
	}
	return t.do(function, args...)
}

func (t *translator) reset(c *ast.Call) value {
	return t.do("bt."+c.Name, prefix(voidType, "%s", t.mapArg(c.Args[0], c.Name).lua))
}

// pairClears finds each print of a map whose clear follows with only output between them. Done as one step, the two
// lose no update. The result is true at the index of each such print, and false at that of its clear.
func (t *translator) pairClears(statements []ast.Statement) map[int]bool {
	paired, lastPrint := map[int]bool{}, map[string]int{}
	for i, s := range statements {
		c, isCall := s.Node.(*ast.Call)
		if !isCall || t.macros[c.Name] != nil || !slices.Contains([]string{"print", "printf", "time", "clear"}, c.Name) {
			clear(lastPrint)
		} else if m, isMap := first(c.Args).(*ast.Map); !isMap || m.Key != nil {
			continue
		} else if at, isPrinted := lastPrint[m.Name]; c.Name == "clear" && isPrinted && len(c.Args) == 1 {
			paired[at], paired[i] = true, false
			delete(lastPrint, m.Name)
		} else if c.Name == "print" {
			lastPrint[m.Name] = i
		}
	}
	return paired
}

func first(nodes []ast.Node) ast.Node {
	if len(nodes) == 0 {
		return nil
	}
	return nodes[0]
}

// printf also implements cat and system, which take the same arguments.
func (t *translator) printf(c *ast.Call) value {
	if c.Name == "system" {
		t.needUnsafe(c)
	}
	return t.do("bt."+c.Name, t.format(c)...)
}

// report implements errorf and warnf.
func (t *translator) report(c *ast.Call) value {
	if args := t.format(c); c.Name == "errorf" || !t.NoWarnings {
		t.do("bt."+c.Name, append([]value{placeOf(c.At)}, args...)...)
	}
	return value{valueType: voidType}
}

// placeOf returns a place as bpftrace's own messages have it.
func placeOf(at diag.Span) value {
	at = at.Original()
	name := choose(at.File.Name == "-e", "stdin", at.File.Name)
	return textLiteral(fmt.Sprintf("%s:%d:%d-%d", name, at.Line(), at.Column(), at.Column()+at.End-at.Start))
}

var conversion = regexp.MustCompile(`%([-+ #0]*)(\d*)(?:\.\d+)?([hlLjzt]*)(gr|r[hx]?|[a-zA-Z%])|%`)

// format returns a format for gtr's printf and its arguments. As in bpftrace, a precision is ignored.
func (t *translator) format(c *ast.Call) []value {
	args, rest := []value{{}}, c.Args[1:]
	args[0] = textLiteral(conversion.ReplaceAllStringFunc(t.constantString(c.Args[0], "the format"), func(written string) string {
		parts := conversion.FindStringSubmatch(written)
		flags, width, length, letter := parts[1], parts[2], parts[3], parts[4]
		if letter == "%" || letter == "" {
			return "%%"
		} else if len(rest) == 0 {
			fail(c.At, "the format has more conversions than there are arguments")
		}
		v := t.plainOf(rest[0])
		rest = rest[1:]
		v, letter, allowed := t.converted(v, length, letter)
		has := func(flag string) bool { return strings.Contains(flags, flag) }
		if n, _ := strconv.Atoi(width); n > 99 || has("0") && width != "" && (has("-") || !strings.Contains(allowed, "0")) {
			refuse(c.Args[0].Span(), "the conversion "+written)
		}
		if letter == "p" {
			flags, letter = flags+"#", "x"
		}
		args = append(args, v)
		return "%" + strings.Map(func(flag rune) rune { return choose(has(string(flag)), flag, -1) }, allowed) + width + letter
	}))
	if len(rest) > 0 {
		fail(rest[0].Span(), "the format has no conversion for this argument")
	}
	return args
}

// converted returns an argument for a conversion, with the letter and the flags that gtr's printf needs for it.
func (t *translator) converted(v value, length, letter string) (_ value, luaLetter, flags string) {
	size := map[string]int{"": 4, "h": 2, "hh": 1}[length]
	if size == 0 {
		size = 8
	}
	switch letter {
	case "d", "i":
		return convertInteger(t.word(v), intType(size, true)), "d", "-+0"
	case "u":
		return convertInteger(t.word(v), intType(size, false)), letter, "-0"
	case "o", "x", "X":
		return convertInteger(t.word(v), intType(size, false)), letter, "-#0"
	case "c":
		return convertInteger(t.word(v), intType(1, false)), letter, "-"
	case "p":
		return t.word(v), letter, "-#0"
	case "s":
		return t.printable(v), letter, "-"
	case "r", "rx", "rh":
		if v.kind != buffer {
			fail(v.at, "%%%s takes what buf returns, not %s", letter, v.valueType)
		}
		return t.described(map[string]string{"r": "bt.buffer", "rx": "bt.escaped", "rh": "bt.hex"}[letter], v), "s", "-"
	case "gr":
		refuse(v.at, "the conversion %gr")
	}
	fail(v.at, "bpftrace has no conversion %%%s", letter)
	return v, "", ""
}

func (t *translator) time(c *ast.Call) value {
	if len(c.Args) == 0 {
		return t.do("bt.time")
	}
	return t.do("bt.time", textLiteral(t.constantString(c.Args[0], "the format")))
}

func (t *translator) join(c *ast.Call) value {
	args := []value{t.word(t.expression(c.Args[0]))}
	if len(c.Args) == 2 {
		args = append(args, textLiteral(t.constantString(c.Args[1], "the separator")))
	}
	return t.do("bt.join", args...)
}

func (t *translator) exit(c *ast.Call) value {
	if len(c.Args) == 0 {
		return t.do("exit")
	}
	return t.do("exit", t.integer(c.Args[0]))
}

func (t *translator) assert(c *ast.Call) value {
	return t.do("bt.assert", placeOf(c.At), t.condition(c.Args[0]), t.printable(t.plainOf(c.Args[1])))
}

func (t *translator) fail(c *ast.Call) value {
	if t.isDead {
		return value{valueType: voidType}
	}
	rest := c.Args[1:]
	fail(c.At, "%s", conversion.ReplaceAllStringFunc(t.constantString(c.Args[0], "the format"), func(written string) string {
		if written == "%%" || len(rest) == 0 {
			return written
		}
		v := t.literal(t.plainOf(rest[0]), "an argument of fail")
		rest = rest[1:]
		return choose(v.kind == text, v.text, v.number.String())
	}))
	return value{}
}

func (t *translator) staticAssert(c *ast.Call) value {
	if !t.literal(t.condition(c.Args[0]), "the condition").isTrue() && !t.isDead {
		fail(c.At, "%s", t.constantString(c.Args[1], "the message"))
	}
	return value{valueType: voidType}
}
