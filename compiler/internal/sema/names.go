package sema

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// displayOfType returns the display of an enum, or nil for any other type.
func displayOfType(typ btf.Type) *types.Display {
	if names := types.NamesOf(typ); names != nil {
		return &types.Display{As: types.AsName, Names: names}
	}
	return nil
}

// displayOf returns how an argument is shown, or nil. A tracepoint's own format comes first, since
// its names are those that users know from the kernel's trace.
func (sv *siteView) displayOf(arg target.Arg) *types.Display {
	if sv.Display != nil {
		if display := sv.Display(arg.Name); display != nil {
			return display
		}
	}
	return displayOfType(arg.Type)
}

// shown returns an argument with its display in its type, for a record that is sent to the host.
func (sv *siteView) shown(arg target.Arg, n *Node) *Node {
	t := n.Type
	if t.Shown = sv.displayOf(arg); t.Shown == nil {
		return n
	}
	return &Node{Op: OpNarrow, Type: t, Args: []*Node{n}}
}

func (call *builtinCall) nameOf() value {
	x, at := call.arg(0), call.at
	var display *types.Display
	if n, isNode := x.value.(*Node); len(call.args.terms) > 1 {
		if display = displayOfType(call.typeArg(1)); display == nil {
			fail(call.arg(1).at, "", "%s is not an enum", types.CName(call.typeArg(1)))
		}
	} else if isNode && n.display != nil {
		display = n.display()
	}
	if display == nil || display.Names == nil {
		call.requireUsable(x)
		fail(x.at, fmt.Sprintf(`nameof takes an enum or a tracepoint's field as it was read; for any other integer, give its enum: nameof(%s, "enum name")`, shortText(x.at)),
			"no names are known for %s", quote(x.at))
	}
	if n, isConstant := constantOf[capture.Int](x.value); isConstant {
		return knownString(display.Names.Of(int64(n)))
	}
	word := call.intArg(0)
	name := call.namePart(display.Names, word, at)
	for names := display.Names.Then; names != nil; names = names.Then {
		name = call.concat(term{name, at}, term{call.namePart(names, word, at), at}, at)
	}
	return name
}

// namePart builds the code for one turn of the loop in types.Names.Of.
func (c *checker) namePart(names *types.Names, word *Node, at diag.Span) value {
	bits := c.word(OpAnd, at, word, intNode(names.Mask))
	return c.choose(at, func(done *label) value {
		c.jumpIf(term{c.test(OpEqual, at, bits, intNode(0)), at}, true, done, single(knownString(names.Zero), at))
		var name value
		if names.Flags {
			name = c.add(&Node{Op: OpFlagNames, Type: types.Text(names.Longest()), At: at, Args: []*Node{bits}, Names: names})
		} else {
			name = c.valueName(names, bits, at)
		}
		if names.Before == "" {
			return name
		}
		return c.concat(term{knownString(names.Before), at}, term{name, at}, at)
	})
}

func (c *checker) valueName(names *types.Names, word *Node, at diag.Span) value {
	// Equal lists share one table, so that sites with the same format share their code and its map.
	table := remembered(&c.batch.cData.names, fmt.Sprint(names.Items), func() *capture.Table {
		table := &capture.Table{}
		for _, item := range names.Items {
			if table.Get(capture.Int(item.Value)) == nil {
				table.Add(capture.Int(item.Value), capture.String(item.Text))
			}
		}
		return table
	})
	return c.choose(at, func(done *label) value {
		found := c.lookUp(tableView{table: table}, word, at)
		c.jumpIf(term{found, at}, true, done, single(found, at))
		return c.asText(term{word, at})
	})
}
