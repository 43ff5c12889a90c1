package bpftrace

import (
	"slices"
	"strings"

	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/bpftrace/probename"
	"gtr/dsl/diag"
)

// A point is an attach point, and what it matches on this machine.
type point struct {
	probename.Probe
	at       diag.Span
	patterns []string
	sites    []Site
	// isOptional says that one of the patterns may match nothing.
	isOptional bool
}

// A variant is a probe's body as it is translated for one site.
type variant struct {
	*point
	site Site
	// siblings are all the points of the action block.
	siblings []*point
	// dependsOnSite says that the text may be wrong for the point's other sites.
	dependsOnSite     bool
	usesArgs, usesRet bool
}

// resolve finds the sites of an action block, and returns their number.
func (t *translator) resolve(probe *ast.Probe) (count int) {
	var lastMiss *diag.Error
	for _, at := range probe.Points {
		p, miss := t.resolvePoint(at)
		if p == nil {
			continue
		}
		t.points[probe], count = append(t.points[probe], p), count+len(p.sites)
		switch policy := t.config.get("missing_probes"); {
		case len(p.sites) > 0 || policy == "ignore":
		case policy == "warn":
			t.warnings = append(t.warnings, miss)
		case probename.IsWild(at.Text()):
			lastMiss = miss
		default:
			panic(miss)
		}
	}
	if count == 0 && lastMiss != nil {
		panic(lastMiss)
	}
	return count
}

// resolvePoint returns nil for a probe that bpftrace ignores in an ordinary run.
func (t *translator) resolvePoint(at diag.Span) (p *point, miss *diag.Error) {
	if t.OpenParams && strings.Contains(at.Text(), "$") {
		t.needParams(at)
	}
	parsed, err := probename.Parse(at.Text(), t.Params...)
	p = &point{Probe: parsed, at: at}
	switch {
	case err != nil:
	case p.Kind == "test" || p.Kind == "bench":
		return nil, nil
	case p.Kind == "begin" || p.Kind == "end":
		p.patterns = []string{"self:" + p.Kind}
	case p.Kind == "self":
		p.patterns = []string{"self:signal:" + p.Func}
	default:
		p.patterns, err = p.Sites(t.machine.Syscalls())
	}
	if err != nil {
		fail(at, "%v", err)
	}
	miss = diag.Errorf(at, "no probe matches %s", at.Text())
	for _, pattern := range p.patterns {
		sites, why, err := t.machine.Sites(pattern)
		check(at, err)
		if hinted, is := why.(*diag.Error); is { //nolint:errorlint // Only the hint is wanted.
			miss.Hint = hinted.Hint
		} else if why != nil {
			miss.Hint = why.Error()
		}
		p.sites, p.isOptional = append(p.sites, sites...), p.isOptional || why != nil
	}
	p.isOptional = p.isOptional || t.config.get("missing_probes") != "error"
	return p, miss
}

// options returns the options of gtr's probe.
func (t *translator) options(p *point) (fields []string) {
	if p.is("kprobe", "kretprobe", "fentry", "fexit", "uprobe", "uretprobe") {
		fields = append(fields, "copies = false")
	}
	if p.is("iter") || t.firesEverywhere(p) {
		fields = append(fields, `scope = "system"`)
	}
	return fields
}

// firesEverywhere reports whether a point fires outside the command, although there is one.
func (t *translator) firesEverywhere(p *point) bool {
	return t.KernelEverywhere && p.is("kprobe", "kretprobe", "fentry", "fexit", "tracepoint", "rawtracepoint")
}

func (p *point) is(kinds ...string) bool { return slices.Contains(kinds, p.Kind) }

// A group is the sites whose variants have come out the same.
type group struct {
	function, options string
	sites             []string
	isOptional        bool
}

// probe writes an action block as one call of probe for each different function that it needs.
func (t *translator) probe(probe *ast.Probe) {
	var groups []*group
	byText := map[[2]string]*group{}
	add := func(p *point, function string, sites ...string) {
		key := [2]string{function, strings.Join(t.options(p), ", ")}
		if byText[key] == nil {
			byText[key] = &group{function: key[0], options: key[1]}
			groups = append(groups, byText[key])
		}
		for _, site := range sites {
			byText[key].sites = append(byText[key].sites, t.origins.mark(p.at, quote(site)))
		}
		byText[key].isOptional = byText[key].isOptional || p.isOptional
	}
	points := t.points[probe]
	for _, p := range points {
		t.attached += len(p.sites)
		functions := t.variants(probe, p)
		if len(slices.Compact(slices.Clone(functions))) == 1 {
			add(p, functions[0], p.patterns...)
			continue
		}
		for i, function := range functions {
			add(p, function, p.sites[i].Name())
		}
	}
	for _, p := range points {
		// A point that this machine lacks is kept for others, if it is clear what it would run.
		if len(p.sites) == 0 && len(groups) == 1 && slices.ContainsFunc(points, func(other *point) bool { return other.Kind == p.Kind && other.sites != nil }) {
			add(p, groups[0].function, p.patterns...)
		} else if len(p.sites) == 0 {
			t.comments([]string{" Left out, since the machine that translated the script lacks it: " + p.at.Text()})
		}
	}
	for _, g := range groups {
		t.line("%s", g.text())
	}
}

func (g *group) text() string {
	const mostOnOneLine = 3
	sites := g.sites[0]
	if len(g.sites) > mostOnOneLine {
		sites = "{" + indented(strings.Join(g.sites, ",\n")+",") + "}"
	} else if len(g.sites) > 1 {
		sites = table(g.sites)
	}
	options := slices.DeleteFunc([]string{g.options, choose(g.isOptional, "optional = true", "")}, func(s string) bool { return s == "" })
	return "probe(" + sites + ", " + g.function + choose(len(options) > 0, ", "+table(options), "") + ")"
}

// variants returns the function for each of a point's sites, or only one if that serves them all.
func (t *translator) variants(probe *ast.Probe, p *point) (functions []string) {
	for i, site := range p.sites {
		v, outer := &variant{point: p, site: site, siblings: t.points[probe]}, t.context
		t.variant, t.scope = v, &scope{instance: t.instanceOf(instance{point: p, within: i})}
		body := t.capture(func() {
			if t.firesEverywhere(p) {
				t.line("if bt.in_gtr() then return end")
			}
			if probe.Predicate != nil {
				t.statementAt = probe.Predicate.Span()
				t.guard(func() { t.line("if %s then return end", not(t.condition(probe.Predicate)).code) })
			}
			for _, declaration := range t.probeWide[t.scope.instance] {
				t.statementAt = declaration.At
				t.let(declaration, declaration)
			}
			t.statements(probe.Body, t.statement)
		})
		t.context = outer
		parameters := choose(v.usesRet, choose(v.usesArgs, "args", "_")+", ret", choose(v.usesArgs, "args", ""))
		if functions = append(functions, "function("+parameters+")"+indented(body)+"end"); !v.dependsOnSite {
			break
		}
	}
	return functions
}

// probeName implements the builtin probe.
func (t *translator) probeName() value {
	var entries []string
	name, size, isGtrs := "", 0, true
	for _, p := range t.variant.siblings {
		for _, site := range p.sites {
			name = p.Name(site.Name())
			entries = append(entries, "["+quote(site.Name())+"] = "+quote(name)+",")
			size, isGtrs = max(size, len(name)+1), isGtrs && name == site.Name()
		}
	}
	switch {
	case len(entries) == 1:
		return textLiteral(name)
	case isGtrs:
		return call(textType(size), "site")
	}
	names := t.hoist("probe_names", prefix(voidType, "{%s}", indented(strings.Join(entries, "\n"))))
	// The calls of 32-bit programs fire sites that bpftrace has no names for.
	return infix(textType(size), prefix(voidType, "%s[site()]", names.code), "or", call(voidType, "site"))
}
