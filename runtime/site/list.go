package site

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// List returns the sites that a pattern matches, sorted by name. If the pattern names no kind, List searches system
// calls, tracepoints and kernel functions, and if it has no wildcard either, it may match any part of a name.
//
// Listing skips the checks that choose a hook, so the sites may be given to Describe but must not be attached to.
func (s *Sites) List(pattern string) ([]*target.Site, error) {
	lister := New(s.kernel)
	lister.user, lister.run.DebugServers = s.user, s.run.DebugServers
	name, rest, hasKind := strings.Cut(pattern, ":")
	if _, isKind := findKind(kinds(), name); isKind || hasKind && !wildcard.In(name) {
		if !isKind && s.isTracepointGroup(name) {
			name, rest = "tracepoint", pattern
		}
		match, err := lister.Resolve(name+":"+cmp.Or(rest, "*"), Options{listing: true, Need: Required})
		return sortByName(match.Sites), err
	}

	if !hasKind {
		name, rest = "*", choose(wildcard.In(pattern), pattern, "*"+pattern+"*")
	}
	sites, err := lister.listKinds(name, rest)
	if len(sites) > 0 || err != nil {
		return sites, err
	}
	all, _ := lister.listKinds(name, "*")
	names := make([]string, len(all))
	for i, site := range all {
		names[i] = site.Func
	}
	return nil, noMatchBecause(&diag.Error{Message: fmt.Sprintf("no site matches %q", pattern), Hint: suggest("", rest, names)})
}

// Kernel returns the kernel whose sites these are.
func (s *Sites) Kernel() *kernel.Kernel { return s.kernel }

// listKinds lists the sites of each main kind that kindPattern matches. If it cannot read one kind, it still lists
// the others, and returns the first such error with them.
func (s *Sites) listKinds(kindPattern, rest string) (sites []*target.Site, failure error) {
	for _, kind := range []string{"syscall", "tracepoint", "rawtracepoint", "kernel"} {
		if !wildcard.Matches(kindPattern, kind) {
			continue
		}
		pattern := kind + ":" + rest
		if kind == "tracepoint" && !strings.HasPrefix(rest, "*") && !strings.Contains(rest, ":") {
			pattern = "tracepoint:*:" + rest
		}
		match, err := s.Resolve(pattern, Options{listing: true})
		if _, unsupported := errors.AsType[*diag.MachineError](err); unsupported && !IsNoMatch(err) {
			failure = cmp.Or(failure, err)
		}
		sites = append(sites, sortByName(match.Sites)...)
	}
	return sites, failure
}

func (s *Sites) isTracepointGroup(group string) bool {
	names, _ := s.kernel.Tracepoints()
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, group+":") })
}

// sortByName sorts sites by name. Of several copies of a function that share a name, it keeps one.
func sortByName(sites []*target.Site) []*target.Site {
	slices.SortStableFunc(sites, func(a, b *target.Site) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(sites, func(a, b *target.Site) bool { return a.Name == b.Name })
}

// Describe returns a line for each of a site's arguments, and one for its result.
func Describe(site *target.Site) (lines []string) {
	entry := cmp.Or(site.Entry, site)
	position := 0
	for _, arg := range entry.Args() {
		if !arg.Unnumbered {
			position++
		}
		switch {
		case arg.Type == nil:
			return append(lines, fmt.Sprintf("args[%d] and on have no names or types: %s", position, cmp.Or(arg.WhyUntyped, "their number varies")))
		case strings.HasPrefix(arg.Name, "common_") && site.Hook.Context() == target.RecordContext:
		case arg.Loc.Kind == target.Unavailable:
			lines = append(lines, fmt.Sprintf("%s -- cannot be read: %s", types.Declare(arg.Type, arg.Name), arg.Loc.Reason))
		default:
			lines = append(lines, types.Declare(arg.Type, cmp.Or(arg.Name, fmt.Sprintf("args[%d]", position))))
		}
	}
	if entry.Return != nil {
		lines = append(lines, "returns "+types.Declare(entry.Return.Result().Type, ""))
	}
	return lines
}

// IsTypeName reports whether a pattern of gtr list asks for a C type.
func IsTypeName(pattern string) bool {
	words := strings.Fields(pattern)
	return len(words) > 1 && slices.Contains([]string{"struct", "union", "enum", "typedef"}, words[0])
}

// DescribeType returns the C definition of a type, given text for which IsTypeName is true. If the name has a
// wildcard, it returns the names of the matching types instead, one on each line.
func (s *Sites) DescribeType(text string) (string, error) {
	types := s.kernel.Target().Types
	if wildcard.In(strings.Fields(text)[1]) {
		return s.typeNames(text)
	}
	typ, err := target.ParseType(types, strings.TrimPrefix(strings.TrimRight(text, " *"), "typedef "))
	if err != nil {
		return "", err
	}
	if _, incomplete := typ.(*btf.Fwd); incomplete {
		return "", &diag.Error{Message: "the kernel's types declare " + text + ", but do not define it", Hint: "its module may not be loaded"}
	}
	return target.Define(typ), nil
}

func (s *Sites) typeNames(pattern string) (string, error) {
	types, words := s.kernel.Target().Types, strings.Fields(pattern)
	var lines []string
	for _, name := range types.Names() {
		if !wildcard.Matches(words[1], name) {
			continue
		}
		if _, err := target.ParseType(withoutSuggestions{types}, strings.TrimPrefix(words[0]+" ", "typedef ")+name); err == nil {
			lines = append(lines, words[0]+" "+name+"\n")
		}
	}
	if len(lines) == 0 {
		return "", noMatchBecause(&diag.Error{Message: fmt.Sprintf("no type matches %q", pattern)})
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), ""), nil
}
