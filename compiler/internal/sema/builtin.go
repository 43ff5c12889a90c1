package sema

import (
	"fmt"

	"gtr/compiler/builtin"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A builtinCall is a call of one of gtr's or Lua's functions.
type builtinCall struct {
	*checker
	name     string
	declared builtin.Builtin
	args     list
	at       diag.Span
	written  *syntax.Call // nil if a loop or a metatable made the call
}

func (c *checker) callBuiltin(name string, args list, at diag.Span, written *syntax.Call) list {
	b, inProbes := c.batch.builtins[name]
	if !inProbes {
		fail(at, hostOnlyHint(name), "a probe cannot call %s", name)
	}
	call := &builtinCall{c, name, b.Builtin, args, at, written}
	// Lua's own functions ignore extra arguments. For one of gtr's they are a mistake.
	if form := b.InProbes(); !b.Standard && args.count == nil && !form.Takes(len(args.terms)) {
		fail(args.terms[len(form.Params)].at, call.usage(), "too many arguments for %s", name)
	}
	return b.check(call)
}

func (call *builtinCall) usage() string { return "it is " + call.name + call.declared.Signature }

func (call *builtinCall) param(i int) builtin.Param { return call.declared.InProbes().Params[i] }

// arg returns an argument that must be there.
func (call *builtinCall) arg(i int) term {
	if i >= len(call.args.terms) {
		fail(call.at, call.usage(), "%s needs more arguments", call.name)
	}
	return call.args.terms[i]
}

// defaultOf returns the declared default of a parameter, or Lua's nil if it has none.
func (call *builtinCall) defaultOf(i int) value {
	switch constant := call.param(i).Default.(type) {
	case builtin.Int:
		return knownInt(int64(constant))
	case builtin.Text:
		return knownString(string(constant))
	}
	return known{}
}

// optional returns an argument, or its declared default if it is absent or nil.
func (call *builtinCall) optional(i int) term { return call.optionalOr(i, call.defaultOf(i)) }

// optionalOr returns an argument, or fallback if it is absent or nil.
func (call *builtinCall) optionalOr(i int, fallback value) term {
	if t := call.args.get(i, call.at); t.value != (known{}) {
		return t
	}
	return term{fallback, call.at}
}

// size returns an optional argument that must be a constant within its declared limit.
func (call *builtinCall) size(i int) int { return call.sizeOr(i, call.defaultOf(i)) }

func (call *builtinCall) sizeOr(i int, fallback value) int {
	return call.constantInt(call.optionalOr(i, fallback), call.role(i), 1, call.param(i).Limit)
}

// exact returns all arguments, whose number must be known at compile time.
func (call *builtinCall) exact() []term {
	if call.args.count != nil {
		fail(call.at, "put the last argument in parentheses, which makes it one value",
			"the number of values that %s gets here is known only at run time", call.name)
	}
	return call.args.terms
}

// role names an argument in an error message.
func (call *builtinCall) role(i int) string { return fmt.Sprintf("argument %d of %s", i+1, call.name) }

func (call *builtinCall) intArg(i int) *Node { return call.integer(call.arg(i), call.role(i)) }

func hostOnlyHint(name string) string {
	switch name {
	case "string.format":
		return "use printf, or emit an event and format it in its handler"
	case "os.time", "os.clock", "os.date":
		return "now() gives nanoseconds, and walltime() turns those into a date on the host"
	case "math.random":
		return "random() works in a probe"
	case "pcall", "xpcall":
		return "try(expr) gives nil where expr would fault"
	case "map", "shared", "event":
		return "make it outside the probe, and use it inside"
	case "table.insert", "table.remove":
		return "keep what grows in a map()"
	case "value", "rows", "drain":
		return aggregationHint
	}
	return "call it outside the probe, or emit an event and call it in the handler"
}
