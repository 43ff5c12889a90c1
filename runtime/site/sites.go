// Package site turns a pattern such as "kprobe:vfs_*" into sites, and attaches loaded programs to them. It
// generates no probe code.
//
// Resolving. The part of a pattern before its first colon selects a row of the table in kinds. That row's resolve
// function finds what the rest matches, chooses a hook that this kernel supports, and returns target.Site values.
// Those are plain data for the compiler: the hook, where to attach, and the type and location of each argument.
// Sites are interned, so two probes on the same place get the same pointer.
//
// Attaching. A site's hook selects a row of the table in mechanismOf, in attach.go. Prepare takes the program type
// from that row before the program is loaded, and Attach calls the row's attach function afterwards. Whatever that
// creates in the kernel (a BPF link, a timer, a sampler's perf events) implements the attachment interface in
// links.go. The caller gets them all as one Links, through which it starts them, reads their losses and detaches
// them.
//
// A new kind of site therefore needs a resolve function and a row in kinds; interval.go is the smallest example.
// Only a new hook needs a row in mechanismOf. Code elsewhere asks for a hook's properties and does not compare it
// with constants.
//
// The package may import dsl, the compiler's public packages, and runtime's internal, binary, linux and bpf
// packages, as well as cli/option and cli/output. It knows nothing of sessions or Lua.
package site

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// Sites are the sites of one kernel. Only Prepare and Attach are safe for
// concurrent use.
type Sites struct {
	kernel  *kernel.Kernel
	known   map[siteKey]*target.Site
	support support
	user    *userSpace
	run     Run
	// described has the functions that host code has been told of, by their sites.
	described   map[string]*Function
	kernelIndex func() (*kernelIndex, error)
	// syscallTable gives the result of makeSyscallTable, which it calls once.
	syscallTable func() []syscall
	// seccompFilters is nil until an override has needed it.
	seccompFilters *target.Site
	// awaitingExec has the watchpoints whose addresses only the command's exec will tell.
	awaitingExec []*sampler

	// patterns are the patterns so far that a kernel module could match. modules are the modules that were loaded
	// when the first of them was resolved.
	patterns, modules []string
}

// A siteKey identifies a site. It needs the address because copies of a function may share a name.
type siteKey struct {
	name    string
	address uint64
	// apart marks a second site with the same name and address. That may be an inlined copy at the start of its own
	// function, an entry that needs another hook for its return, or the 32-bit form of a system call.
	apart bool
}

// New returns the sites of a kernel, to list or describe them. It reads nothing yet.
func New(k *kernel.Kernel) *Sites { return ForRun(k, Run{Log: output.Discard()}) }

// ForRun is New for sites that a run will attach to.
func ForRun(k *kernel.Kernel, run Run) *Sites {
	s := &Sites{kernel: k, run: run, known: map[siteKey]*target.Site{}, user: newUserSpace()}
	s.support, s.syscallTable = s.newSupport(), sync.OnceValue(s.makeSyscallTable)
	s.described, s.kernelIndex = map[string]*Function{}, sync.OnceValues(s.readKernelIndex)
	s.user.setTarget(run)
	return s
}

// Options say how the sites will be used.
type Options struct {
	// Span asks for entry sites that all have a Return.
	Span bool
	// System says that the probe fires in every process, whatever the target.
	System bool
	// Need decides whether the pattern may wait for a debug file.
	Need Need
	// Among is the number of patterns that the probe has. A list of single copies is probed in the way
	// that suits a wildcard with as many matches.
	Among int
	// SymbolsOnly leaves out a function's inlined copies, and the clones whose symbols the pattern does not match.
	SymbolsOnly bool

	listing bool // The sites are only listed, and nothing will be attached.
}

// A Match is the result of resolving a pattern.
type Match struct {
	Sites []*target.Site // at least one; their hooks may differ
	// Named has those of Sites that the script asked for by name, so it is an error if the kernel refuses one. The
	// rest were matched by a wildcard or are inlined copies found in DWARF, and may be skipped.
	Named []*target.Site
	// Skipped has what the pattern matched, but cannot be probed.
	Skipped []Skip
	// Method says how the sites are probed, for -v: "fentry", "a perf timer".
	Method string
	// Notices are shown to the user. They say where counts may be too low, and which other processes are slowed
	// down.
	Notices []string
}

// A Skip is a site that was left out.
type Skip struct {
	Name   string
	Reason string
}

// A kind is the part of a pattern before its first colon.
type kind struct {
	name       string
	form       string // the syntax, for error messages
	allowsSpan bool   // whether span() accepts this kind
	entryKind  string // for a kind of return site, the kind of the matching entry
	inProcess  bool   // see IsInProcess
	resolve    func(*Sites, request) (Match, error)
}

// entry returns the kind of site at the start of the same call, and exit the kind at its end.
func (k kind) entry() string {
	return cmp.Or(k.entryKind, k.name)
}

func (k kind) exit() string {
	for _, other := range kinds() {
		if other.entryKind == k.entry() {
			return other.name
		}
	}
	return k.name
}

// ReturnOf returns the name of the site at which a call to an entry site returns, such as
// sysret:read for syscall:read. It returns false for a kind that has no such site.
func ReturnOf(entry string) (name string, has bool) {
	kindName, rest, _ := strings.Cut(entry, ":")
	k, found := findKind(kinds(), kindName)
	return k.exit() + ":" + rest, found && k.exit() != k.name
}

// IsInProcess reports whether a pattern's sites are in user programs or system calls. The addresses and descriptors
// there mean something else in each process.
func IsInProcess(pattern string) bool {
	kindName, _, _ := strings.Cut(pattern, ":")
	k, _ := findKind(kinds(), kindName)
	return k.inProcess
}

// asKprobe returns "kretprobe" for a kind of return site, and otherwise "kprobe".
func (k kind) asKprobe() string { return choose(k.entryKind != "", "kretprobe", "kprobe") }

// A request is a pattern being resolved.
type request struct {
	Options
	kind kind
	rest string // the pattern after the kind and its colon
}

func (r request) String() string {
	return r.kind.name + ":" + r.rest
}

func (r request) malformed() *diag.Error {
	return &diag.Error{Message: fmt.Sprintf("malformed site %q", r), Hint: "the form is " + r.kind.form}
}

func kinds() []kind {
	return append([]kind{
		{name: "syscall", form: "syscall:NAME", allowsSpan: true, inProcess: true, resolve: (*Sites).syscalls},
		{name: "sysret", form: "sysret:NAME", entryKind: "syscall", inProcess: true, resolve: (*Sites).syscalls},
		{name: "tracepoint", form: "tracepoint:GROUP:NAME", resolve: (*Sites).tracepoints},
		{name: "rawtracepoint", form: "rawtracepoint:[MODULE:]NAME", resolve: (*Sites).rawTracepoints},
		{name: "kernel", form: "kernel:[MODULE:]FUNC", allowsSpan: true, resolve: (*Sites).functions},
		{name: "kprobe", form: "kprobe:[MODULE:]FUNC, kprobe:[MODULE:]FUNC+OFFSET or kprobe:FILE.c:LINE", allowsSpan: true, resolve: (*Sites).functions},
		{name: "kretprobe", form: "kretprobe:[MODULE:]FUNC", entryKind: "kprobe", resolve: (*Sites).functions},
		{name: "fentry", form: "fentry:[MODULE:]FUNC", allowsSpan: true, resolve: (*Sites).functions},
		{name: "fexit", form: "fexit:[MODULE:]FUNC", entryKind: "fentry", resolve: (*Sites).functions},
		{name: "uprobe", form: "uprobe:FILE:FUNC, uprobe:FILE:FUNC+OFFSET, uprobe:FILE:0xADDRESS or uprobe:FILE:SRC.c:LINE", allowsSpan: true, inProcess: true, resolve: (*Sites).uprobes},
		{name: "uretprobe", form: "uretprobe:FILE:FUNC", entryKind: "uprobe", inProcess: true, resolve: (*Sites).uprobes},
		{name: "usdt", form: "usdt:FILE:PROVIDER:NAME", inProcess: true, resolve: (*Sites).usdtProbes},
		{name: "iter", form: "iter:OBJECT, with one of " + strings.Join(IterNames(), ", "), resolve: (*Sites).iters},
		{name: "interval", form: "interval:s:N, interval:ms:N or interval:us:N", resolve: (*Sites).interval},
		{name: "self", form: "self:begin, self:end or self:signal:NAME", resolve: (*Sites).self},
	}, perfKinds()...)
}

func findKind(among []kind, name string) (_ kind, found bool) {
	if i := slices.IndexFunc(among, func(k kind) bool { return k.name == name }); i >= 0 {
		return among[i], true
	}
	return kind{}, false
}

// Resolve returns the sites that a pattern names. If the machine lacks something, the error is a
// *diag.MachineError. If the pattern is wrong, it is a *diag.Error whose span the caller sets. Either may be
// wrapped, so use errors.As. IsNoMatch tells whether the pattern merely matched nothing.
func (s *Sites) Resolve(pattern string, options Options) (Match, error) {
	match, err := s.resolveByKind(pattern, options)
	if hint := diag.LookalikeHint(pattern); hint != "" {
		if problem, ok := errors.AsType[*diag.Error](err); ok {
			problem.Hint = hint
		}
	}
	return match, err
}

func (s *Sites) resolveByKind(pattern string, options Options) (Match, error) {
	name, rest, _ := strings.Cut(pattern, ":")
	k, found := findKind(kinds(), name)
	if !found {
		return Match{}, unknownKind(pattern)
	}
	r := request{options, k, rest}
	switch {
	case rest == "":
		return Match{}, r.malformed()
	case options.Span && !r.kind.allowsSpan:
		return Match{}, cannotPair(r)
	}
	match, err := r.kind.resolve(s, r)
	s.notePattern(r)
	// A script finds single copies by the thousand, and cannot know which of them the kernel takes.
	if options.Need == Optional && strings.Contains(pattern, addressMark) {
		match.Named = nil
	} else if !wildcard.In(pattern) && len(match.Sites) == 1 {
		match.Named = match.Sites
	}
	return match, err
}

// intern returns the Site for a key. It calls create only the first time that it sees the key.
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
