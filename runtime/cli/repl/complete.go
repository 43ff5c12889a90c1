package repl

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gtr/compiler/builtin/manual"
)

// complete returns the last word of an unfinished entry, and its completions. The entry does not parse yet, so this
// examines it with regular expressions.
func (r *REPL) complete(before string) (word string, choices []string) {
	word, choices = r.candidates(before)
	choices = slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, word) })
	slices.Sort(choices)
	return word, slices.Compact(choices)
}

func (r *REPL) candidates(before string) (word string, choices []string) {
	name, operand, hasOperand := strings.Cut(strings.TrimLeft(before, " "), " ")
	switch operand = strings.TrimLeft(operand, " "); {
	case !hasOperand && (name == "." || isCommand(name)):
		return name, r.commandNames()
	case name == ".help":
		return operand, manual.Topics()
	case name == ".list":
		operand = strings.TrimLeft(strings.TrimPrefix(operand, "-v "), `"' `)
		return operand, r.Live.Sites.Complete(operand)
	case name == ".load", name == ".save":
		return operand, paths(operand)
	case name == ".watch":
		before = operand
	}
	if quote := openQuote(before); quote >= 0 {
		if match(`\b(probe|span|sample|has_site)\s*\(?\s*(\{\s*(`+quoted+`\s*,\s*)*)?$|\bspan\b.*\b(from|to)\s*=\s*\{?\s*$`, before[:quote]) == nil {
			return "", nil
		}
		return before[quote+1:], r.Live.Sites.Complete(before[quote+1:])
	}
	chain := match(`(`+linkPattern+`[.:])*\w*$`, before)[0]
	path := splitChain(chain)
	path, word = path[:len(path)-1], path[len(path)-1]
	if rest := strings.TrimSuffix(before, chain); len(path) == 0 && (strings.HasSuffix(rest, ":") || match(`[^.]\.$`, rest) != nil) {
		return word, nil // It is a field of an expression whose value is not known.
	}
	if len(path) == 0 {
		return word, append(r.prompt.Fields(nil), namesDeclaredIn(before)...)
	}
	if fields := r.tracedFields(before, path); fields != nil {
		return word, fields
	}
	if strings.HasSuffix(path[len(path)-1], "]") { // Complete a[key]. with the fields of the aggregation a.
		path[len(path)-1], _, _ = strings.Cut(path[len(path)-1], "[")
	}
	return word, r.prompt.Fields(path)
}

const (
	quoted = `(?:"[^"]*"|'[^']*')`
	// linkPattern matches one link of a chain such as a.b(c).d: a name, with any calls and indexes after it.
	linkPattern = `[A-Za-z_]\w*(?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])*`
)

func match(pattern, text string) []string {
	return regexp.MustCompile(pattern).FindStringSubmatch(text)
}

func lastMatch(pattern, text string) []string {
	all := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	if all == nil {
		return nil
	}
	return all[len(all)-1]
}

// splitChain cuts a.b(c.d):e at the dots and colons that are outside brackets.
func splitChain(chain string) (links []string) {
	start, depth := 0, 0
	for i, c := range chain {
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case depth == 0 && (c == '.' || c == ':'):
			links, start = append(links, chain[start:i]), i+1
		}
	}
	return append(links, chain[start:])
}

// openQuote returns the index of the opening quote if the text's last line ends inside a string, and otherwise -1.
func openQuote(text string) int {
	open := -1
	for i := strings.LastIndexByte(text, '\n') + 1; i < len(text); i++ {
		switch c := text[i]; {
		case open < 0 && (c == '"' || c == '\''):
			open = i
		case open >= 0 && c == text[open]:
			open = -1
		case c == '\\':
			i++
		}
	}
	return open
}

func namesDeclaredIn(text string) (names []string) {
	for _, found := range regexp.MustCompile(`\b(?:local\s+([\w\s,]+?)\s*=|function[\w\s.:]*\(([^)]*)\))`).FindAllStringSubmatch(text, -1) {
		names = append(names, strings.Fields(strings.ReplaceAll(found[1]+found[2], ",", " "))...)
	}
	return names
}

func paths(start string) (found []string) {
	folder, _ := filepath.Split(start)
	entries, _ := os.ReadDir(cmp.Or(folder, ".")) // An unreadable folder has no completions.
	for _, entry := range entries {
		if found = append(found, folder+entry.Name()); entry.IsDir() {
			found[len(found)-1] += "/"
		}
	}
	return found
}
