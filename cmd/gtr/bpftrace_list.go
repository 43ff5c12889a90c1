package main

// This file is bpftrace's -l. It finds what gtr list finds, and shows it under bpftrace's names.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/bpftrace"
	"gtr/dsl/bpftrace/probename"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/site"
)

// A probeLister gathers the text of a listing.
type probeLister struct {
	strings.Builder
	sites              *site.Sites
	kernel             *kernel.Kernel
	verbose, hasTarget bool
}

// withLister calls use, and shows what it has listed even if it fails.
func (call *invocation) withLister(use func(*probeLister) error) error {
	_, err := describeKernel(call, func(sites *site.Sites) (string, error) {
		l := &probeLister{sites: sites, kernel: sites.Kernel(), verbose: call.verbosity > 0, hasTarget: call.pid != 0}
		err := use(l)
		return l.String(), err
	})
	return err
}

func (call *invocation) listPatterns(patterns string) error {
	if strings.HasSuffix(patterns, ".bt") {
		return unreadableScript(patterns, fs.ErrNotExist)
	}
	return call.withLister(func(l *probeLister) (err error) {
		for pattern := range strings.SplitSeq(patterns, ",") {
			if pattern = strings.Join(strings.Fields(pattern), " "); site.IsTypeName(pattern) {
				err = errors.Join(err, l.listTypes(pattern))
			} else {
				err = errors.Join(err, l.listPattern(cmp.Or(pattern, "*")))
			}
		}
		return err
	})
}

func (call *invocation) listProbesOfScript() error {
	points, err := bpftrace.Probes(call.script.bt.file)
	if err != nil {
		return err
	}
	return call.withLister(func(l *probeLister) (err error) {
		for _, point := range points {
			p, problem := probename.Parse(point, call.script.bt.params...)
			if problem == nil {
				problem = l.list(p)
			}
			err = errors.Join(err, problem)
		}
		return err
	})
}

// listPattern lists the probes of each kind that a pattern stands for. One with no colon is for names of any kind.
func (l *probeLister) listPattern(pattern string) error {
	kind, rest, hasKind := strings.Cut(pattern, ":")
	if !hasKind {
		kind, rest = "*", pattern
	}
	if !probename.IsWild(kind) {
		if probename.Kind(kind) == "" {
			return fmt.Errorf("unknown probe type %q", kind)
		}
		return l.listKind(probename.Kind(kind), cmp.Or(rest, "*"))
	}
	kinds := []string{"fentry", "hardware", "iter", "kprobe", "rawtracepoint", "software", "tracepoint"}
	if file, _, _ := strings.Cut(rest, ":"); l.hasTarget || isRegularFile(file) {
		kinds = append(kinds, "uprobe", "usdt")
	}
	var failure error
	for _, each := range kinds {
		if probename.Matches(kind, each) {
			failure = cmp.Or(failure, l.listKind(each, rest))
		}
	}
	if l.Len() > 0 { // A kind that this machine lacks, or that the pattern does not suit, is no mistake then.
		return nil
	}
	return failure
}

func (l *probeLister) listKind(kind, rest string) error {
	switch kind {
	case "software", "hardware", "interval", "profile":
		return l.list(probename.Probe{Kind: kind, Target: strings.TrimSuffix(rest, ":")})
	case "uprobe", "uretprobe", "usdt", "tracepoint":
		if !strings.Contains(rest, ":") {
			rest = "*:" + rest
		}
	}
	p, err := probename.Parse(kind + ":" + rest)
	if err != nil {
		return err
	}
	return l.list(p)
}

func (l *probeLister) list(p probename.Probe) error {
	var names []string
	switch p.Kind {
	case "tracepoint":
		return l.listTracepoints(p)
	case "kprobe", "kretprobe", "fentry", "fexit", "rawtracepoint", "uprobe", "uretprobe", "usdt", "iter":
		return l.listSites(p)
	case "interval", "profile":
		names = []string{"hz", "ms", "s", "us"}
	}
	for _, event := range probename.Events() {
		if event.Kind == p.Kind {
			names = append(names, event.Name, event.Alias)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if name != "" && probename.Matches(p.Target, name) {
			fmt.Fprintf(l, "%s:%s:\n", p.Kind, name)
		}
	}
	return nil
}

// listTracepoints reads tracefs, since gtr has no tracepoint: sites for system calls.
func (l *probeLister) listTracepoints(p probename.Probe) error {
	names, err := l.kernel.Tracepoints()
	for _, name := range slices.Sorted(slices.Values(names)) {
		group, event, _ := strings.Cut(name, ":")
		if !probename.Matches(p.Target, group) || !probename.Matches(p.Func, event) {
			continue
		}
		if fmt.Fprintf(l, "tracepoint:%s\n", name); !l.verbose {
			continue
		}
		format, err := l.kernel.Format(group, event)
		if err != nil {
			return err
		}
		for _, field := range format.Fields {
			if !strings.HasPrefix(field.Name, "common_") {
				fmt.Fprintf(l, "    %s\n", declareField(field))
			}
		}
	}
	return err
}

func declareField(field kernel.Field) string {
	switch field.Shape {
	case kernel.Array:
		return fmt.Sprintf("%s %s[%d]", field.Type, field.Name, field.Length)
	case kernel.DataLoc:
		return fmt.Sprintf("__data_loc %s[] %s", field.Type, field.Name)
	case kernel.RelLoc:
		return fmt.Sprintf("__rel_loc %s[] %s", field.Type, field.Name)
	}
	return field.Type + " " + field.Name
}

func (l *probeLister) listSites(p probename.Probe) error {
	patterns, err := p.Sites(nil)
	if err != nil {
		return err
	}
	found, err := l.sites.List(patterns[0])
	if site.IsNoMatch(err) && !errors.As(err, new(*diag.MachineError)) {
		return nil
	}
	byName := map[string]*target.Site{}
	for _, at := range found {
		name := p.Name(at.Name)
		// The name of a C++ or Rust function must be quoted in an attach point.
		if parts := strings.SplitN(at.Name, ":", 3); p.Kind != "usdt" && site.IsInProcess(at.Name) && strings.ContainsAny(parts[2], ": ") {
			name = fmt.Sprintf("%s:%s:cpp:%q", p.Kind, parts[1], parts[2])
		}
		byName[name] = at
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if fmt.Fprintln(l, name); l.verbose && p.Kind != "usdt" {
			l.listArguments(byName[name])
		}
	}
	return err
}

func (l *probeLister) listArguments(at *target.Site) {
	args := cmp.Or(at.Entry, at).Args()
	if strings.HasPrefix(at.Name, "kretprobe:") {
		args = nil
	}
	if at.Entry != nil && !site.IsInProcess(at.Name) {
		result := at.Result()
		result.Name = "retval"
		args = append(slices.Clone(args), result)
	}
	for i, arg := range args {
		if arg.Type == nil || arg.Name == "" {
			continue
		}
		typ := types.Declare(arg.Type, "")
		if site.IsInProcess(at.Name) {
			typ = strings.ReplaceAll(typ, " *", "*")
		} else if strings.HasPrefix(at.Name, "k") && arg.Name != "retval" {
			arg.Name = fmt.Sprintf("arg%d", i)
		}
		fmt.Fprintf(l, "    %s %s\n", typ, arg.Name)
	}
}

// listTypes lists the names of the matching types, or under -v their definitions.
func (l *probeLister) listTypes(pattern string) error {
	names := pattern + "\n"
	text, err := l.sites.DescribeType(pattern)
	if probename.IsWild(pattern) {
		names = text
	}
	if err != nil {
		return err
	}
	for name := range strings.Lines(names) {
		if l.verbose {
			definition, _ := l.sites.DescribeType(strings.TrimSpace(name)) // A type that is only declared has none.
			name = "vmlinux: " + strings.ReplaceAll(offsetComment.ReplaceAllString(definition, ""), "    ", "\t") + "\n"
		}
		l.WriteString(name)
	}
	return nil
}

var offsetComment = regexp.MustCompile(` *//.*`)
