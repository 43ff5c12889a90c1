package syntax

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"gtr/dsl/diag"
)

// strayCharacter explains a character that starts no token.
func strayCharacter(at diag.Span) *diag.Error {
	if pasted, found := diag.LookalikeAt(at.Text()); found {
		return diag.Errorf(at, "unexpected %s", pasted.Name).WithHint(pasted.Hint())
	}
	r, size := utf8.DecodeRuneInString(at.Text())
	switch {
	case r == '\x1b':
		return diag.Errorf(at, "unexpected escape character").WithHint("a terminal's colour codes were saved with the text; copy it without them")
	case r == 0:
		return diag.Errorf(at, "unexpected NUL byte").
			WithHint("this is a binary file, or UTF-16 with no byte order mark; save scripts as UTF-8")
	case unicode.IsControl(r), r == utf8.RuneError && size == 1:
		return diag.Errorf(at, "unexpected byte 0x%02x", at.Text()[0]).WithHint("a script is text; save it as UTF-8")
	case r >= utf8.RuneSelf:
		return diag.Errorf(at, "unexpected character %c (%[1]U)", r).WithHint("outside strings and comments, Lua has only ASCII")
	}
	if err := foreignSyntax(at); err != nil {
		return err
	}
	return diag.Errorf(at, "unexpected '%c'", r).WithHint("Lua has no use for it outside strings and comments")
}

// foreignForms lists operators from C, the shell and bpftrace, with a hint for each. A form comes before
// any shorter form that is its prefix.
var foreignForms = []struct{ forms, hint string }{
	{"!== != <>", "'not equal' is written ~="},
	{"===", "'equal' is written =="},
	{"!", "write 'not'"},
	{"&&", "write 'and'"},
	{"||", "write 'or'"},
	{"..= //= <<= >>= += -= *= /= %= |= &= ^= ++", "Lua has no compound assignment; write it out, as in x = x + 1"},
	{"->", "a dot follows pointers too: write p.field"},
	{"=>", "'at least' is written >=, and a function is function(x) return x end"},
	{":=", "declare a variable with 'local x = ...'"},
	{"**", "a power is written ^"},
	{"/*", "a block comment is written --[[ ... ]]"},
	{"//", "a comment starts with --"},
	{"?", "write 'condition and a or b'"},
	{"$", "variables have no sigil; declare one with 'local x = ...'"},
	{"@", "maps have no sigil; declare one outside the probe, as in 'local calls = count()'"},
	{"`", `a string goes in " or ' quotes`},
	{`\`, "a statement may go on to the next line with no backslash"},
}

// foreignSyntax explains an unexpected token that is part of another
// language's operator. It returns nil if the token is not.
func foreignSyntax(at diag.Span) *diag.Error {
	for _, foreign := range foreignForms {
		for form := range strings.FieldsSeq(foreign.forms) {
			for start := max(at.End-len(form), 0); start <= at.Start && at.End > at.Start; start++ {
				if strings.HasPrefix(at.File.Text[start:], form) {
					whole := diag.Span{File: at.File, Start: start, End: start + len(form)}
					return diag.Errorf(whole, "unexpected '%s'", form).WithHint(foreign.hint)
				}
			}
		}
	}
	return nil
}

func numeralHint(text string) string {
	switch {
	case strings.Contains(text, ".."):
		return "put a space between a number and .."
	case strings.Contains(text, "_"):
		return "digits have no separators; a million is 1000000 or 1e6"
	}
	return "numbers look like 42, 1.5, 1e6 or 0xff, with no suffix, and a name cannot start with a digit"
}

// notAStatement returns the error for an expression in a place where a statement is required.
func (p *parser) notAStatement(e Expr) *diag.Error {
	standard := near("syntax error", p.token.at)
	if err := foreignSyntax(p.token.at); err != nil {
		return err.InLua(standard)
	}
	hint := "a statement is a call, f(x), or an assignment, x = 1"
	if p.token.kind == "==" {
		hint = "== compares; assign with ="
	}
	if name, ok := e.(*Name); ok {
		hint = cmp.Or(keywordHint(name.Name), hint)
	}
	return diag.Errorf(e.Span(), "'%s' is not a statement", abridged(e.Span())).WithHint(hint).InLua(standard)
}

// keywordHint suggests Lua's keyword for a word that may be meant as one.
func keywordHint(word string) string {
	switch word {
	case "continue":
		return "write 'goto continue', and put '::continue::' at the end of the loop's body"
	case "elif", "elsif":
		return "write 'elseif'"
	case "var", "let", "const", "int":
		return "declare a variable with 'local'"
	case "def", "fn", "func":
		return "write 'function'"
	case "fi", "done", "endif":
		return "a block closes with 'end'"
	}
	if len(word) < 3 {
		return ""
	}
	return diag.DidYouMean(word, keywords)
}

// expected returns the error for a next token that is not the one required.
func (p *parser) expected(what, hint string) *diag.Error {
	standard := near(cmp.Or(standardExpected[what], what+" expected"), p.token.at)
	if err := foreignSyntax(p.token.at); err != nil {
		return err.InLua(standard)
	}
	found := "'" + abridged(p.token.at) + "'"
	if p.token.kind == endOfFile {
		found = "the end of the file"
	}
	return diag.Errorf(p.token.at, "expected %s, found %s", what, found).WithHint(hint).InLua(standard)
}

// unclosed returns the error for a construct that starts with opener and lacks its closer.
func (p *parser) unclosed(closer kind, opener token) *diag.Error {
	hint := fmt.Sprintf("the '%s' on line %d needs its '%s'", opener.kind, opener.at.Line(), closer)
	switch next := p.token.kind; {
	case closer == "end" && p.elseIf.File != nil:
		hint += fmt.Sprintf("; 'else if' on line %d takes an 'end' of its own, and 'elseif' does not", p.elseIf.Line())
	case closer == "end" && p.misaligned.File != nil:
		hint += fmt.Sprintf("; by the indentation, the block on line %d is the one left open", p.misaligned.Line())
	case closer == "}" && next == "=":
		hint = "a key that is not a plain name goes in brackets: [key] = value"
	case closer == ")" && next == "=":
		hint = "compare with ==; to pass named values, use a table: f{name = value}"
	case (closer == "}" || closer == ")") && (next == nameToken || next == numberToken || next == stringToken):
		hint += ", or a comma is missing"
	}
	err := p.expected("'"+string(closer)+"'", hint)
	if line := opener.at.Line(); line != err.Standard.At.Line() {
		err.Standard = near(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", closer, opener.kind, line), p.token.at)
	}
	return err
}

// noteIndentation is called at a block's end keyword. It remembers the first block whose end is
// indented less than the line that opened it. That block probably lacks its own end, and has taken
// an outer block's.
func (p *parser) noteIndentation(opener token) {
	if p.misaligned.File == nil && indentation(p.token.at) < indentation(opener.at) {
		p.misaligned = opener.at
	}
}

func indentation(at diag.Span) int {
	const widest = 256
	line := at.File.Text[at.LineStart():at.Start]
	line = line[:min(len(line), widest)]
	return len(line) - len(strings.TrimLeft(line, " \t"))
}

// abridged returns the start of a span's text, enough to recognise it by.
func abridged(at diag.Span) string {
	const most = 40
	line, _, cut := strings.Cut(at.Text(), "\n")
	if cut {
		line += "..."
	}
	return diag.Abridge(line, most)
}
