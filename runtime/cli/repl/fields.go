package repl

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/site"
)

// A partialProbe is the last probe in an entry that is still being typed.
type partialProbe struct {
	entry     string
	site      *target.Site
	args, ret string // the names of its function's parameters
	types     target.Types
}

// tracedFields returns the names of the fields at the end of a path into a probe's arguments or into C data. It
// returns nil for any other path.
func (r *REPL) tracedFields(entry string, path []string) (names []string) {
	p := partialProbe{entry: entry, types: r.prompt.Types()}
	if call := lastMatch(`\b(?:probe|span|sample)\s*\(\s*\{?\s*(?:from\s*=\s*)?(`+quoted+`|[\w.]+)[^(]*?function\s*\(\s*(\w*)[\s,]*(\w*)`, entry); call != nil {
		pattern := unquoted(call[1])
		if pattern == call[1] {
			pattern = r.prompt.Text(strings.Split(pattern, "."))
		}
		if found, err := r.Live.Sites.Resolve(pattern, site.Options{}); err == nil {
			p.site, p.args, p.ret = cmp.Or(found.Sites[0].Entry, found.Sites[0]), call[2], call[3]
		}
	}
	for _, field := range p.fieldsOf(path, 0) {
		names = append(names, field.Name)
	}
	return names
}

func (p partialProbe) fieldsOf(path []string, depth int) (fields []btf.Member) {
	const deepest = 8 // Without a limit, local x = x.next would recurse for ever.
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

func (p partialProbe) membersOfType(name string) []btf.Member {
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

// membersOf returns the members of a struct or union, or of the one that a pointer or an array leads to.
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
