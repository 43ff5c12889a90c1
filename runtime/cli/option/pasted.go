package option

import (
	"fmt"
	"os"
	"strings"

	"gtr/dsl/diag"
)

// RefusePasted returns a *UsageError for a word that starts with a typographic dash or quote, or
// holds a typographic space. Commands that are copied from web pages often have these, and such a
// word would silently be taken for an argument. The name of an existing file is allowed.
func RefusePasted(words []string) error {
	for _, word := range words {
		if word == "--" {
			break
		}
		l, found := pastedInto(word)
		if !found {
			continue
		}
		if _, err := os.Lstat(word); err != nil {
			return &UsageError{Problem: fmt.Sprintf("unexpected %s in %q", l.Name, word), Hint: l.Hint()}
		}
	}
	return nil
}

func pastedInto(word string) (diag.Lookalike, bool) {
	// A word with one of these characters is code or a sentence, which the user must have quoted
	// properly.
	if strings.ContainsAny(word, ` "'(`) {
		return diag.Lookalike{}, false
	}
	if l, found := diag.LookalikeAt(strings.TrimLeft(word, "-")); found {
		return l, true
	}
	for _, l := range diag.Lookalikes(word) {
		if l.Plain == " " {
			return l, true
		}
	}
	return diag.Lookalike{}, false
}
