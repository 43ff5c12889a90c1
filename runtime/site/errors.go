package site

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"gtr/dsl/diag"
)

// cannotPair is the error for a span on a site that is not the entry of a call.
func cannotPair(r request) error {
	err := &diag.Error{Message: fmt.Sprintf("span cannot pair %q: it is not the entry of a call", r)}
	if r.kind.allowsSpan {
		return err.WithHint("name the function alone")
	}
	if r.kind.entryKind != "" {
		return err.WithHint(fmt.Sprintf("name the entry: %s:%s", r.kind.entryKind, r.rest))
	}
	var names []string
	for _, k := range kinds() {
		if k.allowsSpan {
			names = append(names, k.name+":")
		}
	}
	return err.WithHint("span takes " + diag.List(names, "and") + " sites alone; for any other, name the end too: span({from = SITE, to = SITE}, fn), or --to SITE")
}

func unknownKind(pattern string) error {
	name, rest, hasKind := strings.Cut(pattern, ":")
	var names []string
	for _, k := range kinds() {
		names = append(names, k.name)
	}
	err := &diag.Error{
		Message: fmt.Sprintf("unknown kind of site %q", name),
		Hint:    "a site starts with " + diag.List(names, "or") + ", and a colon",
	}
	switch misses := diag.NearMisses(name, names); {
	case name == "BEGIN" || name == "begin":
		err.Hint = "use on_start(function() ... end)"
	case name == "END" || name == "end":
		err.Hint = "use on_exit(function() ... end)"
	case !hasKind:
		err.Message = fmt.Sprintf("the site %q does not say its kind", pattern)
	case foreignSpelling(name) != "":
		err.Hint = fmt.Sprintf("gtr spells it %s:%s", foreignSpelling(name), strings.TrimPrefix(rest, "vmlinux:"))
	case len(misses) > 0:
		err.Hint = fmt.Sprintf("did you mean %s:%s?", misses[0], rest)
	}
	return err
}

// foreignSpelling translates bpftrace's or libbpf's name for a kind of site into gtr's. It returns "" for any other
// name.
func foreignSpelling(name string) string {
	return map[string]string{
		"t": "tracepoint", "tp": "tracepoint", "i": "interval", "ksyscall": "syscall", "kretsyscall": "sysret",
		"rt": "rawtracepoint", "raw_tp": "rawtracepoint", "raw_tracepoint": "rawtracepoint", "tp_btf": "rawtracepoint",
		"u": "uprobe", "ur": "uretprobe", "U": "usdt",
		"k": "kprobe", "kr": "kretprobe", "f": "fentry", "kfunc": "fentry", "fr": "fexit", "kretfunc": "fexit",
	}[name]
}

// IsNoMatch reports whether err says that a well-formed pattern names nothing
// that this kernel can probe.
func IsNoMatch(err error) bool {
	_, is := errors.AsType[noMatchError](err)
	return is
}

// A noMatchError makes its report only when someone looks at it. Suggesting similar names can take
// longer than all the rest of a start, and an optional probe has no use for them.
type noMatchError struct{ report func() error }

func (e noMatchError) Error() string { return e.report().Error() }
func (e noMatchError) Unwrap() error { return e.report() }

// noMatchBecause marks an error as saying that a pattern names nothing.
func noMatchBecause(report error) error { return noMatchError{func() error { return report }} }

// noMatch is the error for a pattern that matches nothing. hint may be nil, or may return "".
func noMatch(r request, hint func() string) error {
	return noMatchError{sync.OnceValue(func() error {
		var advice string
		if hint != nil {
			advice = hint()
		}
		return &diag.Error{
			Message: fmt.Sprintf("no site matches %q", r),
			Hint:    cmp.Or(advice, fmt.Sprintf("gtr list '%s:*' shows what there is", r.kind.name)),
		}
	})}
}

// suggest returns a hint that offers the candidates that are spelt almost like name, each with prefix before it. It
// returns "" if there are none.
func suggest(prefix, name string, candidates []string) string {
	return offer(prefix, diag.NearMisses(strings.Trim(name, "*"), candidates))
}

// offer returns the hint "did you mean ...?" for some names, or "" if there are none.
func offer(prefix string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	spelt := make([]string, len(names))
	for i, name := range names {
		spelt[i] = prefix + name
	}
	return "did you mean " + diag.List(spelt, "or") + "?"
}
