package syntax

import (
	"fmt"

	"gtr/dsl/diag"
)

// This file words errors as standard Lua does, for scripts that look at what load returns.

// near returns Lua's form of a message about a piece of source. An empty piece is the file's end.
func near(message string, at diag.Span) diag.Note {
	text := at.Text()
	switch {
	case text == "":
		end := len(at.File.Text)
		return diag.Note{At: diag.Span{File: at.File, Start: end, End: end}, Message: message + " near <eof>"}
	case len(text) == 1 && (text[0] < ' ' || text[0] > '~'):
		text = fmt.Sprintf("<\\%d>", text[0])
	}
	return diag.Note{At: at, Message: message + " near '" + text + "'"}
}

// OverLimit returns Lua's message for a function that has too many of something. in is the
// function's span, or its start.
func OverLimit(what string, limit int, in diag.Span) diag.Note {
	where := fmt.Sprintf("function at line %d", in.Line())
	if in.Start == 0 && in.End == len(in.File.Text) {
		where = "main function"
	}
	return diag.Note{At: in, Message: fmt.Sprintf("too many %s (limit is %d) in %s", what, limit, where)}
}

// standardExpected has Lua's message for what the parser expects, unless that is just "... expected".
var standardExpected = map[string]string{
	"a name": "<name> expected", "a statement": "unexpected symbol", "an expression": "unexpected symbol",
	"the end of the block": "<eof> expected",
}
