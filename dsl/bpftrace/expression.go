package bpftrace

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

// expression translates a node. The result may still be a location, a typed pointer or a read that can fault.
func (t *translator) expression(node ast.Node) (v value) {
	t.nest(node.Span())
	node, in := t.unalias(node)
	t.within(in, func() { v = t.evaluate(node) })
	t.depth--
	v.at = node.Span()
	return v
}

func (t *translator) evaluate(node ast.Node) value {
	switch n := node.(type) {
	case *ast.Integer:
		v := intLiteral(new(big.Int).SetUint64(n.Value))
		if written := n.At.Text(); hexadecimal.MatchString(written) {
			v.code = written
		}
		return v
	case *ast.String:
		return textLiteral(n.Value)
	case *ast.Parameter:
		return t.parameter(n)
	case *ast.Variable:
		return t.read(t.variableNamed(n))
	case *ast.Map:
		m := t.mapOf(n)
		return t.entry(m, t.key(m, n, false), n.At)
	case *ast.Call:
		return t.callValue(n)
	case *ast.Unary:
		return t.unary(n)
	case *ast.Step:
		return t.stepValue(n)
	case *ast.Binary:
		return t.operate(n.At, t.expression(n.X), n.Op, t.expression(n.Y))
	case *ast.If:
		return t.choice(n)
	case *ast.Block:
		return t.blockValue(n)
	case *ast.Cast:
		return t.cast(t.expression(n.X), t.typeOf(n.Type), n.At)
	case *ast.Member:
		return t.member(t.expression(n.X), n.Name, n.At)
	case *ast.Index:
		return t.index(t.expression(n.X), t.integer(n.Index), n.At)
	case *ast.Tuple:
		return t.tuple(n)
	case *ast.Measure:
		return t.measure(n)
	case *ast.Type:
		fail(n.At, "a type is no value")
	}
	t.perform(node)
	return value{valueType: voidType}
}

var hexadecimal = regexp.MustCompile(`^0x[0-9a-fA-F]{1,16}$`)

func (t *translator) plainOf(node ast.Node) value { return t.plain(t.expression(node)) }

// plain returns a value in the form in which it is stored and printed.
func (t *translator) plain(v value) value {
	at := v.at
	switch {
	case v.kind == void:
		fail(at, "this has no value")
	case v.kind == opaque:
		fail(at, "bpftrace has no type for this")
	case v.kind == arguments:
		v = t.allArguments(at)
	case v.location != nil:
		v = t.copy(v)
	case v.isTyped:
		address := prefix(v.valueType, `cast("long", %s)`, v.code)
		address.mayFault, address.at = v.mayFault, at
		v = address
	}
	v.at = at
	return t.guarded(v)
}

// guarded makes a bad read give zero, as in bpftrace.
func (t *translator) guarded(v value) value {
	if !v.mayFault {
		return v
	}
	whole := t.located(v.at, call(v.valueType, "try", v, choose(v.isTyped, nilValue, zero(v.valueType))))
	whole.isTyped, whole.at = v.isTyped, v.at
	return whole
}

// word returns a value as an integer in Lua. It may be a bool or a pointer.
func (t *translator) word(v value) value {
	switch v = t.plain(v); {
	case v.kind == boolean && v.isLiteral:
		return value{valueType: intType(1, false), code: v.number.String(), level: literalLevel, at: v.at}
	case v.kind == boolean:
		return infix(intType(1, false), infix(voidType, v, "and", number(1)), "or", number(0))
	case !v.isWord():
		fail(v.at, "an integer is needed here, not %s", v.valueType)
	}
	return v
}

func (t *translator) integer(node ast.Node) value {
	v := t.plainOf(node)
	if v.kind != integer {
		fail(v.at, "an integer is needed here, not %s", v.valueType)
	}
	return v
}

func (t *translator) string(node ast.Node) value {
	v := t.plainOf(node)
	if v.kind != text {
		fail(v.at, "a string is needed here, not %s", v.valueType)
	}
	return v
}

// literal fails unless bpftrace would know a value as it compiles.
func (t *translator) literal(v value, what string) value {
	if !v.isLiteral {
		if t.OpenParams && strings.Contains(v.at.Text(), "$") {
			t.needParams(v.at)
		}
		fail(v.at, "%s must be a literal", what)
	}
	return v
}

func (t *translator) constantInt(node ast.Node, what string, least, most int) int {
	v := t.literal(t.integer(node), what)
	if !v.number.IsInt64() || v.bits() < int64(least) || v.bits() > int64(most) {
		fail(v.at, "%s must be from %d to %d", what, least, most)
	}
	return int(v.bits())
}

func (t *translator) constantString(node ast.Node, what string) string {
	visible, _, _ := strings.Cut(t.literal(t.string(node), what).text, "\x00")
	return visible
}

func (t *translator) condition(node ast.Node) value { return t.truth(t.expression(node)) }

// truth returns whether a value is not zero.
func (t *translator) truth(v value) value {
	switch {
	case v.isLiteral && v.kind != boolean:
		return boolLiteral(v.isTrue())
	case v.isTyped:
		return comparison(t.guarded(v), "~=", nilValue)
	}
	switch v = t.plain(v); v.kind {
	case boolean:
		return v
	case integer, pointer, text:
		return comparison(v, "~=", zero(v.valueType))
	}
	fail(v.at, "%s is neither true nor false%s", v.valueType, choose(strings.Contains(v.at.Text(), "="), "; to compare, write ==", ""))
	return v
}

func (t *translator) needParams(at diag.Span) {
	panic(diag.Errorf(at, "the translation depends on this parameter's value").WithHint("give the script's arguments after its name"))
}

var signedNumber = regexp.MustCompile(`^-?\d`)

func (t *translator) parameter(n *ast.Parameter) value {
	open := &valueType{kind: integer, size: 8, signed: true}
	switch {
	case t.OpenParams && n.N == 0:
		return t.hoist("argument_count", value{valueType: open, code: "#arg"})
	case t.OpenParams:
		return t.hoist(fmt.Sprint("number", n.N), call(open, "bt.parameter", number(n.N)))
	case n.N == 0:
		return number(len(t.Params))
	}
	given := t.parameterText(n).text
	magnitude, isNumber := ast.ParseInteger(strings.TrimPrefix(given, "-"))
	whole := new(big.Int).SetUint64(magnitude)
	if strings.HasPrefix(given, "-") {
		whole.Neg(whole)
	}
	if given == "" || isNumber && signedNumber.MatchString(given) && fitsWord(whole) {
		return intLiteral(whole)
	}
	return textLiteral(given)
}

func (t *translator) parameterText(n *ast.Parameter) value {
	switch {
	case t.OpenParams:
		return t.hoist(fmt.Sprint("text", n.N), prefix(textType(t.config.number("max_strlen")), `arg[%d] or ""`, n.N))
	case n.N > len(t.Params):
		return textLiteral("")
	}
	return textLiteral(t.Params[n.N-1])
}

func (t *translator) callValue(c *ast.Call) (v value) {
	if m := t.macroFor(c); m != nil {
		t.expand(m, c, func() { v = t.blockValue(m.Body) })
		return v
	}
	if b, found := t.builtins.find(c.Name); found && (!c.Bare || b.least == 0) {
		checkCount(c, b.least, b.most)
		return b.translate(t, c)
	}
	if c.Bare {
		if constant, found := t.cConstant(c); found {
			return constant
		}
	}
	panic(diag.Errorf(c.At, "%s is not defined", c.Name).WithHint(diag.DidYouMean(c.Name, t.builtins.names())))
}

func checkCount(c *ast.Call, least, most int) {
	if n := len(c.Args); n < least || n > most {
		fail(c.At, "%s takes %s %d argument%s", c.Name, choose(least == most, "exactly", choose(n < least, "at least", "at most")),
			choose(n < least, least, most), choose(choose(n < least, least, most) == 1, "", "s"))
	}
}

func (t *translator) blockValue(block *ast.Block) value {
	if len(block.Statements) == 1 && block.HasValue && isExpression(block.Statements[0].Node) {
		return t.expression(block.Statements[0].Node)
	}
	return t.inline(block.At, func() value {
		v := value{valueType: voidType}
		t.statements(block, func(last ast.Node) {
			// The value must be complete while the block's variables are in scope.
			if v = t.expression(last); v.kind != void {
				v = t.plain(v)
			}
		})
		return v
	})
}

func isExpression(node ast.Node) bool {
	switch node.(type) {
	case *ast.Assign, *ast.Let, *ast.Loop, *ast.For, *ast.Jump:
		return false
	}
	return true
}

// choice translates a ternary, or an if that has a value.
func (t *translator) choice(n *ast.If) value {
	if branch, isPruned := t.pruned(n); isPruned && branch != nil {
		return t.expression(branch)
	} else if n.Else == nil {
		fail(n.At, "an if without an else has no value")
	}
	if n.Then == nil {
		return t.inline(n.At, func() value {
			first := t.plainOf(n.Condition)
			if !first.isLiteral {
				first = t.bind("first", first)
			}
			return t.selection(t.truth(first), first, t.plainOf(n.Else))
		})
	}
	return t.selection(t.test(n.Condition), t.plainOf(n.Then), t.plainOf(n.Else))
}

func (t *translator) selection(condition, yes, no value) value {
	both := promote(yes.valueType, no.valueType)
	switch {
	case both == nil:
		fail(no.at, "one branch has the type %s, and the other %s", yes.valueType, no.valueType)
	case condition.isLiteral && yes.isLiteral && no.isLiteral:
		return choose(condition.isTrue(), yes, no)
	}
	if yes, no = t.convert(yes, both), t.convert(no, both); both.isAlwaysTruthy() {
		return infix(both, infix(both, condition, "and", yes), "or", no)
	}
	return prefix(both, "(function() if %s then return %s end return %s end)()", condition.code, yes.code, no.code)
}

func (t *translator) tuple(n *ast.Tuple) value {
	fields, items := make([]field, len(n.Items)), make([]value, len(n.Items))
	for i, item := range n.Items {
		if items[i] = t.plainOf(item); n.Names != nil {
			fields[i].name = n.Names[i]
		}
		fields[i].valueType = items[i].valueType
	}
	return constructor(recordOf(choose(n.Names != nil, record, tuple), fields), items)
}

// item returns a field of a tuple or a record.
func item(v value, i int) value {
	if v.items != nil && v.items[i].isLiteral {
		return v.items[i]
	}
	f := v.fields[i]
	return prefix(f.valueType, "%s%s", v.in(prefixLevel), choose(v.kind == record, dot(f.name), "["+strconv.Itoa(i+1)+"]"))
}
