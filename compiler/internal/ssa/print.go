package ssa

import (
	"fmt"
	"strings"
)

// String returns the program's text form.
func (p *Program) String() string {
	var text strings.Builder
	for _, f := range p.Funcs() {
		fmt.Fprintf(&text, "func f%d\n", f.ID)
		for _, b := range f.Blocks {
			fmt.Fprintf(&text, "%s:\n", Edge{b, b.Params})
			for _, v := range b.Values {
				fmt.Fprintf(&text, "\t%s\n", v.Definition())
			}
			fmt.Fprintf(&text, "\t%s\n", &b.Exit)
		}
	}
	return text.String()
}

// String returns the value as an operand.
func (v *Value) String() string {
	switch v.Op {
	case OpConst:
		return fmt.Sprint(v.Int)
	case OpContext:
		return "ctx"
	case OpSlot:
		return fmt.Sprintf("&s%d%+d", v.Slot.ID, v.Int)
	case OpGlobal:
		return fmt.Sprintf("&%s%+d", v.Map.Name, v.Int)
	case OpMap:
		return v.Map.Name
	case OpDynptr:
		return "&dynptr"
	case OpPerCPU:
		return fmt.Sprint("percpu#", v.Int)
	}
	return fmt.Sprint("v", v.ID)
}

// Definition returns the value as a line of the text form.
func (v *Value) Definition() string {
	text := v.Op.String()
	if v.Size != 0 {
		text += fmt.Sprint(8 * v.Size)
	}
	switch {
	case v.Op.callsHelper():
		text += " " + v.Helper.String()
	case v.Op == OpPeek:
		text += [...]string{" kernel", " user", " either"}[v.Space]
	case v.Op == OpLoop:
		text += fmt.Sprint(" f", v.Body.ID)
	}
	if len(v.Args) > 0 {
		text += " " + list(v.Args)
	}
	if v.Int != 0 {
		text += fmt.Sprintf(" [%d]", v.Int)
	}
	if v.Type == Void {
		return text
	}
	return v.String() + " = " + text
}

func (e Edge) String() string {
	if len(e.Args) == 0 {
		return fmt.Sprint("b", e.To.ID)
	}
	return fmt.Sprintf("b%d(%s)", e.To.ID, list(e.Args))
}

func (e *Exit) String() string {
	switch e.Kind {
	case Jump:
		return fmt.Sprint("jump ", e.Edges[0])
	case Branch:
		return fmt.Sprintf("if %s %s then %s else %s", e.Cond, list(e.Args), e.Edges[0], e.Edges[1])
	case NullCheck:
		return fmt.Sprintf("if %s then %s else %s", list(e.Args), e.Edges[0], e.Edges[1])
	case Return:
		return "return " + list(e.Args)
	}
	return "open"
}

func list(values []*Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.String()
	}
	return strings.Join(texts, ", ")
}
