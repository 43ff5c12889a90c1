package ssa

import (
	"errors"
	"fmt"
)

// Check reports the first broken invariant of a program with no unreachable block.
func Check(p *Program) error {
	c := checker{defined: make([]bool, p.values)}
	return c.function(p.Main)
}

type checker struct {
	defined []bool
}

func (c *checker) function(f *Func) error {
	if err := checkEdges(f); err != nil {
		return err
	}
	findDominators(f)
	for _, b := range f.Blocks {
		for _, v := range b.Params {
			c.defined[v.ID] = true
		}
		for _, v := range b.Values {
			if err := errors.Join(c.uses(b, v.Args), checkOperands(b, v)); err != nil {
				return fmt.Errorf("%s: %w", v.Definition(), err)
			}
			c.defined[v.ID] = true
			if v.Op == OpLoop {
				if err := c.function(v.Body); err != nil {
					return err
				}
			}
		}
		if err := errors.Join(c.uses(b, b.Exit.Uses()), checkExit(&b.Exit)); err != nil {
			return fmt.Errorf("exit of b%d: %w", b.ID, err)
		}
	}
	return nil
}

func checkEdges(f *Func) error {
	pending := map[*Block]bool{f.Blocks[0]: true}
	for _, b := range f.Blocks {
		if !pending[b] {
			return fmt.Errorf("no earlier block leads to b%d", b.ID)
		}
		delete(pending, b)
		for _, edge := range b.Exit.Edges {
			pending[edge.To] = true
		}
	}
	for b := range pending {
		return fmt.Errorf("an edge to b%d leads backward or out of its function", b.ID)
	}
	return nil
}

func (c *checker) uses(user *Block, uses []*Value) error {
	for _, v := range uses {
		switch {
		case v.Op.Floats():
		case !c.defined[v.ID]:
			return fmt.Errorf("%s is not yet defined", v)
		case v.Block.Func != user.Func:
			if v.Type != Scalar {
				return fmt.Errorf("%s is not a scalar, and crosses the edge of a loop", v)
			}
		case !v.Block.dominates(user):
			return fmt.Errorf("%s is not defined on every path", v)
		}
	}
	return nil
}

func checkOperands(b *Block, v *Value) error {
	if v.Block != b || v.Op.Floats() || v.Op == OpParam {
		return errors.New("it does not belong in this block")
	}
	if v.Op.callsHelper() || v.WalksMaps() {
		for _, arg := range v.Args {
			if arg.Type == Void || arg.Type == Nullable {
				return fmt.Errorf("%s cannot be passed to a helper", arg)
			}
		}
		return nil
	}
	operands := v.Op.info().operands
	if len(v.Args) != len(operands) {
		return fmt.Errorf("want %d arguments", len(operands))
	}
	for i, arg := range v.Args {
		if !operands[i].accepts(arg.Type) {
			return fmt.Errorf("%s has the wrong type", arg)
		}
	}
	if base := v.Args; v.Size > 0 && base[0].Op == OpSlot {
		if start := base[0].Int + v.Int; start < 0 || start+int64(v.Size) > int64(base[0].Slot.Size) {
			return errors.New("it reaches outside its slot")
		}
	}
	return nil
}

func checkExit(e *Exit) error {
	shape := [...]struct{ args, edges int }{Open: {-1, -1}, Jump: {0, 1}, Branch: {2, 2}, NullCheck: {1, 2}, Return: {1, 0}}[e.Kind]
	if len(e.Args) != shape.args || len(e.Edges) != shape.edges || e.Kind == Branch && !e.Cond.isComparison() {
		return errors.New("it is malformed")
	}
	for _, arg := range e.Args {
		if e.Kind == NullCheck && arg.Type != Nullable || e.Kind != NullCheck && arg.Type != Scalar {
			return fmt.Errorf("%s has the wrong type", arg)
		}
	}
	for _, edge := range e.Edges {
		if len(edge.Args) != len(edge.To.Params) {
			return fmt.Errorf("b%d takes %d values", edge.To.ID, len(edge.To.Params))
		}
		for i, arg := range edge.Args {
			if arg.Type != edge.To.Params[i].Type {
				return fmt.Errorf("%s has the wrong type for b%d", arg, edge.To.ID)
			}
		}
	}
	return nil
}
