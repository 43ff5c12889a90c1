package ssa

import (
	"fmt"

	"gtr/dsl/diag"
)

type pass struct {
	name string
	run  func(*Program)
}

// passes lists the passes in order. Reads are merged only after common subexpressions have given
// equal addresses one value. Comparisons are expanded late, once fold has moved all that it can
// into branches. Loop values are shared after every pass that may add a use across functions.
func passes() []pass {
	return []pass{
		{"fold constants", fold},
		{"common subexpressions", eliminateCommon},
		{"fold constants", fold},
		{"dead code", eliminateDead},
		{"join blocks", joinBlocks},
		{"expand reads", expandReads},
		{"expand fields", expandFields},
		{"fold constants", fold},
		{"dead code", eliminateDead},
		{"expand comparisons", expandComparisons},
		{"share loop values", shareLoopValues},
		{"dead code", eliminateDead},
	}
}

// Optimize runs the passes, and checks the program after each. The result has no unreachable block,
// no OpPeek or OpField, no comparison outside a Branch, and no value that is used outside its
// function.
func Optimize(p *Program) error { return OptimizeObserved(p, func(string) {}) }

// OptimizeObserved is Optimize, and calls ran with the name of each pass once it has run.
func OptimizeObserved(p *Program, ran func(pass string)) error {
	for _, pass := range passes() {
		pass.run(p)
		if err := Check(p); err != nil {
			return &diag.InternalError{Problem: fmt.Sprintf("after the pass %q: %v", pass.name, err), Dump: p.String()}
		}
		ran(pass.name)
	}
	return nil
}

// A substitution maps the IDs of values to the values that take their place.
type substitution map[int]*Value

func (s substitution) apply(v *Value) *Value {
	if other, ok := s[v.ID]; ok {
		return other
	}
	return v
}

// rebuild calls expand on each value, after updating the value's arguments. Expand may insert
// values before it with the builder. It returns the value that replaces it, or nil to keep it.
func rebuild(p *Program, expand func(b *Builder, v *Value) *Value) {
	replaced := substitution{}
	var walk func(f *Func)
	walk = func(f *Func) {
		for _, block := range f.Blocks {
			values, exit := block.Values, block.Exit
			block.Values, block.Exit = nil, Exit{}
			b := &Builder{Program: p, block: block}
			for _, v := range values {
				mapValues(v.Args, replaced.apply)
				b.At = v.At
				if other := expand(b, v); other != nil {
					replaced[v.ID] = other
					continue
				}
				block.Values = append(block.Values, v)
				if v.Op == OpLoop {
					walk(v.Body)
				}
			}
			exit.mapUses(replaced.apply)
			block.Exit = exit
		}
	}
	walk(p.Main)
}
