// Package site resolves site patterns to plain data, and attaches programs
// to the sites. It has one file for each kind of site, and emits no code.
package site

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// Sites are the sites of one kernel. Only Prepare and Attach are safe for
// concurrent use.
type Sites struct {
	kernel *kernel.Kernel
	known  map[siteKey]*target.Site
	means  means
	user   *userSpace
	run    Run
	// awaitingExec has the watchpoints whose addresses only the command's exec will tell.
	awaitingExec []*sampler

	// patterns are those that a module might match, and modules the ones that were loaded before them.
	patterns, modules []string
}

// A siteKey tells places apart. Copies of a function may share a name.
type siteKey struct {
	name    string
	address uint64
	// apart marks a second site at one instruction: an inlined copy at the start
	// of its own function, or an entry that needs another hook for its return.
	apart bool
}

// New returns the sites of a kernel, to list or describe them. It reads nothing yet.
func New(k *kernel.Kernel) *Sites { return ForRun(k, Run{Log: output.Discard()}) }

// ForRun is New for sites that a run will attach to.
func ForRun(k *kernel.Kernel, run Run) *Sites {
	s := &Sites{kernel: k, run: run, known: map[siteKey]*target.Site{}, user: newUserSpace()}
	s.means = s.newMeans()
	s.user.setTarget(run)
	return s
}

// Options say what the sites are wanted for.
type Options struct {
	// Span asks for entry sites that all have a Return.
	Span bool
	// System says that the probe fires in every process, whatever the target.
	System bool

	listing bool // nothing will be attached
}

// A Match is what a pattern stands for.
type Match struct {
	Sites []*target.Site // at least one; their hooks may differ
	// Named has those of Sites that it is an error for the kernel to refuse. The
	// rest came by a wildcard, or are among the copies that DWARF tells of.
	Named []*target.Site
	// Skipped has what the pattern matched, but cannot be probed.
	Skipped []Skip
	// Means says how the sites are probed, for -v: "fentry", "a perf timer".
	Means string
	// Notices are for the user: where counts may fall short, and who else pays.
	Notices []string
}

// A Skip is a site that was left out.
type Skip struct {
	Name   string
	Reason string
}

// A kind is the part of a pattern before its first colon.
type kind struct {
	name    string
	form    string // for messages
	pairs   bool   // span takes it
	instead string // for a kind of return site, the kind that span takes
	resolve func(*Sites, request) (Match, error)
}

// entry and exit return the kinds at the two ends of a call.
func (k kind) entry() string {
	return cmp.Or(k.instead, k.name)
}

func (k kind) exit() string {
	for _, other := range kinds() {
		if other.instead == k.entry() {
			return other.name
		}
	}
	return k.name
}

// asKprobe returns the kind of kprobe for the same end of a call.
func (k kind) asKprobe() string {
	if k.instead != "" {
		return "kretprobe"
	}
	return "kprobe"
}

// A request is a pattern being resolved.
type request struct {
	Options
	kind kind
	rest string // after the kind and its colon
}

func (r request) String() string {
	return r.kind.name + ":" + r.rest
}

func (r request) malformed() *diag.Error {
	return &diag.Error{Message: fmt.Sprintf("malformed site %q", r), Hint: "the form is " + r.kind.form}
}

func kinds() []kind {
	return append([]kind{
		{name: "syscall", form: "syscall:NAME", pairs: true, resolve: (*Sites).syscalls},
		{name: "sysret", form: "sysret:NAME", instead: "syscall", resolve: (*Sites).syscalls},
		{name: "tracepoint", form: "tracepoint:GROUP:NAME", resolve: (*Sites).tracepoints},
		{name: "rawtracepoint", form: "rawtracepoint:NAME", resolve: (*Sites).rawTracepoints},
		{name: "kernel", form: "kernel:[MODULE:]FUNC", pairs: true, resolve: (*Sites).functions},
		{name: "kprobe", form: "kprobe:[MODULE:]FUNC, kprobe:[MODULE:]FUNC+OFFSET or kprobe:FILE.c:LINE", pairs: true, resolve: (*Sites).functions},
		{name: "kretprobe", form: "kretprobe:[MODULE:]FUNC", instead: "kprobe", resolve: (*Sites).functions},
		{name: "fentry", form: "fentry:[MODULE:]FUNC", pairs: true, resolve: (*Sites).functions},
		{name: "fexit", form: "fexit:[MODULE:]FUNC", instead: "fentry", resolve: (*Sites).functions},
		{name: "uprobe", form: "uprobe:FILE:FUNC, uprobe:FILE:FUNC+OFFSET, uprobe:FILE:0xADDRESS or uprobe:FILE:SRC.c:LINE", pairs: true, resolve: (*Sites).uprobes},
		{name: "uretprobe", form: "uretprobe:FILE:FUNC", instead: "uprobe", resolve: (*Sites).uprobes},
		{name: "usdt", form: "usdt:FILE:PROVIDER:NAME", resolve: (*Sites).usdtProbes},
		{name: "interval", form: "interval:s:N, interval:ms:N or interval:us:N", resolve: (*Sites).interval},
	}, perfKinds()...)
}

// Resolve returns the sites that a pattern names. It fails with a
// *diag.MachineError, or with a *diag.Error that has no span yet: find that with
// errors.As, and see IsNoMatch.
func (s *Sites) Resolve(pattern string, options Options) (Match, error) {
	match, err := s.resolveByKind(pattern, options)
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		problem.Hint = cmp.Or(diag.LookalikeHint(pattern), problem.Hint)
	}
	return match, err
}

func (s *Sites) resolveByKind(pattern string, options Options) (Match, error) {
	name, rest, _ := strings.Cut(pattern, ":")
	all := kinds()
	i := slices.IndexFunc(all, func(k kind) bool { return k.name == name })
	if i < 0 {
		return Match{}, unknownKind(pattern)
	}
	r := request{options, all[i], rest}
	switch {
	case rest == "":
		return Match{}, r.malformed()
	case options.Span && !r.kind.pairs:
		return Match{}, cannotPair(r)
	}
	match, err := r.kind.resolve(s, r)
	s.notePattern(r)
	if !wildcard.In(pattern) && len(match.Sites) == 1 {
		match.Named = match.Sites
	}
	return match, err
}

// intern returns the one Site for a place, which create makes on first use.
func (s *Sites) intern(key siteKey, create func() *target.Site) *target.Site {
	site := s.known[key]
	if site == nil {
		site = create()
		s.known[key] = site
	}
	return site
}

// pair gives an entry site its return site.
func pair(entry *target.Site, name string, result func() target.Arg) {
	exit := *entry
	exit.Name, exit.Entry, exit.Args, exit.Result = name, entry, noArgs, result
	entry.Return = &exit
}

func noArgs() []target.Arg {
	return nil
}
