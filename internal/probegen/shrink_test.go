package probegen_test

import (
	"slices"
	"strings"

	"gtr/internal/probegen"
)

// shrink takes out of a program whatever its failure does not need.
func (tr *trial) shrink(p probegen.Program, f *failure) (probegen.Program, *failure) {
	for size := 0; size != len(p.Script())+len(p.Firings); {
		size = len(p.Script()) + len(p.Firings)
		accept := func(lines []string, firings []probegen.Firing) bool {
			smaller := probegen.Program{Lines: lines, Firings: firings}
			again := tr.try(smaller)
			if again == nil || again.kind != f.kind || isLoss(again) != isLoss(f) {
				return false
			}
			p, f = smaller, again
			return true
		}
		for i := len(p.Firings) - 1; i >= 0 && len(p.Firings) > 1; i-- {
			accept(p.Lines, slices.Delete(slices.Clone(p.Firings), i, i+1))
		}
		for i := len(p.Lines) - 1; i >= 0; i-- {
			// Without its counter, a loop would never end.
			if i < len(p.Lines) && !strings.Contains(p.Lines[i], "turn") || strings.HasPrefix(strings.TrimSpace(p.Lines[i]), "print") {
				accept(slices.Delete(slices.Clone(p.Lines), i, i+1), p.Firings)
			}
			if end := endOfBlock(p.Lines, i); end > i {
				accept(slices.Delete(slices.Clone(p.Lines), i, end+1), p.Firings)
			}
		}
		for i := range p.Lines {
			for j := 0; j < len(simpler(p.Lines[i])); j++ {
				if accept(slices.Replace(slices.Clone(p.Lines), i, i+1, simpler(p.Lines[i])[j]), p.Firings) {
					j = -1
				}
			}
		}
	}
	return p, f
}

// isLoss keeps a program from shrinking to one that merely reads a bad address.
func isLoss(f *failure) bool { return strings.Contains(f.detail, "lost at") }

// endOfBlock returns the line that ends the block which line i starts, or else i.
func endOfBlock(lines []string, i int) int {
	indent := func(i int) int { return len(lines[i]) - len(strings.TrimLeft(lines[i], " ")) }
	for j := i + 1; j < len(lines) && indent(j) >= indent(i); j++ {
		if word := strings.Fields(lines[j])[0]; indent(j) == indent(i) && word != "else" && word != "elseif" {
			if word == "end" || word == "until" {
				return j
			}
			break
		}
	}
	return i
}

// simpler returns shorter forms of a line: with a constant for something in
// parentheses, or with one argument less to print.
func simpler(line string) (forms []string) {
	var opened, commas []int
	for i, c := range line {
		switch {
		case c == '(' || c == '{':
			opened = append(opened, i)
		case c == ',' && len(opened) == 1:
			commas = append(commas, i)
		case (c == ')' || c == '}') && len(opened) > 0:
			start := opened[len(opened)-1]
			opened = opened[:len(opened)-1]
			for _, constant := range []string{"1", "true", `"a"`} {
				if c == ')' && i-start > len(constant)+1 {
					forms = append(forms, line[:start+1]+constant+line[i:])
				}
			}
		}
	}
	slices.Reverse(forms)
	if start := strings.Index(line, "print("); start >= 0 {
		for _, comma := range commas {
			forms = append(forms, line[:comma]+")", line[:start]+"print("+line[comma+2:])
		}
	}
	return forms
}
