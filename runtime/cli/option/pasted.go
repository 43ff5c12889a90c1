package option

import (
	"fmt"
	"os"
	"strings"

	"gtr/dsl/diag"
)

// RefusePasted returns a *UsageError for a word that a page has made unlike the
// flag, quoted text or two words that were meant. It would pass for an argument.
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
	if strings.ContainsAny(word, ` "'(`) { // code or a sentence, which the shell did see quoted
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
