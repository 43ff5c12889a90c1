package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/syntax"
)

// checkSite checks the probe's functions at the checker's site.
func (c *checker) checkSite() (checked Checked) {
	probe := c.probe
	if probe.Between != nil {
		return Checked{Func: c.body(c.checkBetween)}
	}
	var saved types.Type
	if probe.Enter != nil {
		checked.Enter = c.body(func() {
			result := c.node(c.run(probe.Enter, arguments{}))
			saved = result.Type
			c.apply(OpResult, types.Type{}, probe.Enter.Def.At, result)
		})
		checked.Saved = saved
	}
	c.site.atReturn = probe.Span || c.site.Entry != nil
	checked.Func = c.body(func() {
		if probe.Func == nil {
			c.output.sample(term{knownBool(true), probe.At})
			return
		}
		params := []value{arguments{}, known{}}
		if usesParam(probe.Func.Def, 1) {
			c.result = c.memory.returnValue(probe.Func.Def.At)
			params[1] = c.result
		}
		if probe.Span {
			params = append(params, c.elapsed(), c.saved(saved))
		}
		if result := c.run(probe.Func, params...); probe.Sample != nil {
			c.output.sample(result)
		} else if probe.Hold {
			c.keepIf(result)
		}
	})
	return checked
}

// elapsed returns the value of a span's ns parameter.
func (c *checker) elapsed() value {
	t := types.Integer()
	t.Nil = c.probe.Unpaired
	return c.add(&Node{Op: OpElapsed, Type: t, At: c.probe.At})
}

// saved returns the value of a span's saved parameter. It is never false, since that result of
// enter skips the call.
func (c *checker) saved(result types.Type) value {
	if result.False = false; result.IsEmpty() {
		return known{}
	}
	result.Nil = result.Nil || c.probe.Unpaired
	return c.add(&Node{Op: OpSaved, Type: result, testable: true})
}

// run calls one of the probe's own functions, and returns its first result.
func (c *checker) run(fn *capture.Function, params ...value) term {
	at := fn.Def.At
	var args list
	for _, param := range params {
		args.terms = append(args.terms, term{param, at})
	}
	return c.inline(&frame{callee: known{Value: fn}, at: at, outer: fn}, fn.Def, args).get(0, at)
}

func usesParam(def *syntax.Function, i int) (used bool) {
	if i >= len(def.Params) {
		return def.IsVararg
	}
	syntax.Walk(def, func(n syntax.Node) bool {
		name, isName := n.(*syntax.Name)
		used = used || isName && name.Var == def.Params[i]
		return !used
	})
	return used
}
