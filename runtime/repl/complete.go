package repl

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/builtin/manual"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/provider"
)

// complete returns the word at the end of an unfinished entry, and what it may
// become. It goes by patterns, since the entry does not parse yet.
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
		return operand, r.Session.Sites.Complete(operand)
	case name == ".load", name == ".save":
		return operand, paths(operand)
	case name == ".watch":
		before = operand
	}
	if quote := openQuote(before); quote >= 0 {
		if match(`\b(probe|span|sample|has_site)\s*\(?\s*(\{\s*(`+quoted+`\s*,\s*)*)?$`, before[:quote]) == nil {
			return "", nil
		}
		return before[quote+1:], r.Session.Sites.Complete(before[quote+1:])
	}
	chain := match(`(`+linkPattern+`[.:])*\w*$`, before)[0]
	path := splitChain(chain)
	path, word = path[:len(path)-1], path[len(path)-1]
	if rest := strings.TrimSuffix(before, chain); len(path) == 0 && (strings.HasSuffix(rest, ":") || match(`[^.]\.$`, rest) != nil) {
		return word, nil // a field of what cannot be told
	}
	if len(path) == 0 {
		return word, append(r.Prompt.Fields(nil), namesDeclaredIn(before)...)
	}
	if fields := r.tracedFields(before, path); fields != nil {
		return word, fields
	}
	if strings.HasSuffix(path[len(path)-1], "]") { // of an aggregation's key
		path[len(path)-1], _, _ = strings.Cut(path[len(path)-1], "[")
	}
	return word, r.Prompt.Fields(path)
}

const (
	quoted = `(?:"[^"]*"|'[^']*')`
	// linkPattern is a name, with any calls and indexes that follow it.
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

// openQuote returns where the string starts that the last line ends in, or -1.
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
	entries, _ := os.ReadDir(cmp.Or(folder, ".")) // an unreadable folder has no completions
	for _, entry := range entries {
		if found = append(found, folder+entry.Name()); entry.IsDir() {
			found[len(found)-1] += "/"
		}
	}
	return found
}

// A probeInMaking is the last probe that an entry has begun.
type probeInMaking struct {
	entry     string
	site      *target.Site
	args, ret string // the names of its function's parameters
	types     target.Types
}

// tracedFields returns the fields at the end of a path into a probe's arguments
// or C data, or nil if it is not one.
func (r *REPL) tracedFields(entry string, path []string) (names []string) {
	p := probeInMaking{entry: entry, types: r.Session.Kernel.Target().Types}
	if call := lastMatch(`\b(?:probe|span|sample)\s*\(\s*\{?\s*(`+quoted+`|[\w.]+)[^(]*?function\s*\(\s*(\w*)[\s,]*(\w*)`, entry); call != nil {
		pattern := unquoted(call[1])
		if pattern == call[1] {
			pattern = r.Prompt.Text(strings.Split(pattern, "."))
		}
		if found, err := r.Session.Sites.Resolve(pattern, provider.Options{}); err == nil {
			p.site, p.args, p.ret = cmp.Or(found.Sites[0].Entry, found.Sites[0]), call[2], call[3]
		}
	}
	for _, field := range p.fieldsOf(path, 0) {
		names = append(names, field.Name)
	}
	return names
}

func (p probeInMaking) fieldsOf(path []string, depth int) (fields []btf.Member) {
	const deepest = 8 // in local x = x.next, x stands for itself
	switch root := path[0]; {
	case p.site != nil && root == p.args:
		for _, arg := range p.site.Args() {
			if arg.Name != "" && !strings.HasPrefix(arg.Name, "common_") {
				fields = append(fields, btf.Member{Name: arg.Name, Type: arg.Type})
			}
		}
	case p.site != nil && root == p.ret && p.site.Return != nil:
		fields = membersOf(p.site.Return.Result().Type)
	case root == "task()":
		fields = p.membersOfType("struct task_struct")
	case strings.HasPrefix(root, "cast("):
		fields = p.membersOfType(unquoted(match(quoted+`|$`, root)[0]))
	case depth < deepest:
		if local := lastMatch(`\blocal\s+`+regexp.QuoteMeta(root)+`\s*=\s*(`+linkPattern+`(?:\.`+linkPattern+`)*)`, p.entry); local != nil {
			fields = p.fieldsOf(splitChain(local[1]), depth+1)
		}
	}
	for _, link := range path[1:] {
		name, _, _ := strings.Cut(link, "[")
		i := slices.IndexFunc(fields, func(field btf.Member) bool { return field.Name == name })
		if i < 0 {
			return nil
		}
		fields = membersOf(fields[i].Type)
	}
	return fields
}

func (p probeInMaking) membersOfType(name string) []btf.Member {
	known := []target.Types{p.types}
	if p.site != nil && p.site.Types != nil {
		known = slices.Insert(known, 0, p.site.Types)
	}
	for _, among := range known {
		if t, err := target.ParseType(among, name); err == nil {
			return membersOf(t)
		}
	}
	return nil
}

// membersOf looks through pointers and arrays.
func membersOf(t btf.Type) []btf.Member {
	if t == nil {
		return nil
	}
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Pointer:
		return membersOf(t.Target)
	case *btf.Array:
		return membersOf(t.Type)
	}
	return types.Members(t)
}
