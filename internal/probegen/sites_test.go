package probegen_test

import (
	"os"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/internal/guest"
	"gtr/internal/probegen"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/site"
)

// withTrialArguments returns a copy of a site whose one integer stands for all of a generated function's arguments.
func withTrialArguments(site *target.Site) *target.Site {
	loc := target.Location{Kind: target.Constant}
	for _, arg := range site.Args() {
		if size, _ := btf.Sizeof(arg.Type); (size == 8 || arg.Type == nil) && (arg.Loc.Kind == target.InContext || arg.Loc.Kind == target.InSyscallRegs) {
			loc = arg.Loc
			break
		}
	}
	args := make([]target.Arg, probegen.Arguments)
	for i := range args {
		args[i] = target.Arg{Type: target.Integer(8, true), Loc: loc}
	}
	entry := *site
	entry.Args = func() []target.Arg { return args }
	if site.Return != nil {
		exit := *site.Return
		entry.Return, exit.Entry, exit.ExtraUretprobe, exit.FasterUretprobe = &exit, &entry, nil, nil
	}
	return &entry
}

// The kernel has other rules for each type of program, and gtr adds other code for each scope.
// The functions are only loaded, and so trace nothing.
func TestProbesLoadAtEachSiteInEachScope(t *testing.T) {
	r := newRig(t)
	sites := site.New(r.kernel)
	defer sites.Close()
	self, err := os.Executable()
	must(t, err)
	patterns := []string{"uprobe:" + self + ":testing.Main*", "syscall:lseek", "tracepoint:task:task_newtask", "rawtracepoint:task_newtask", "software:page-faults", "interval:s:1"}
	if guest.Current() != "" {
		patterns = append(patterns, "kprobe:vfs_read", "kernel:vfs_write", "kprobe:vfs_statfs*")
	}
	type form struct {
		site *target.Site
		span bool
	}
	var forms []form
	for _, pattern := range patterns {
		match, err := sites.Resolve(pattern, site.Options{})
		must(t, err)
		forms = append(forms, form{withTrialArguments(match.Sites[0]), false})
		if match, err = sites.Resolve(pattern, site.Options{Span: true}); err == nil {
			forms = append(forms, form{withTrialArguments(match.Sites[0]), true})
		}
	}
	scopes, n := []object.Scope{object.Cgroup, object.ProcessTree, object.WholeSystem, object.OneProcess}, *programs/4
	if testing.Short() {
		n = uint64(len(forms))
	}
	for seed := *firstSeed; seed < *firstSeed+n; seed++ {
		f, round, setting := forms[seed%uint64(len(forms))], seed/uint64(len(forms)), r.setting
		setting.Scope, setting.Costs = scopes[round%uint64(len(scopes))], seed%3 == 2
		loaded, err := r.loadAs(probegen.Generate(seed).Script(), setting,
			func(probe *capture.Probe) {
				probe.Sites, probe.Span, probe.System = []*target.Site{f.site}, f.span, seed%5 == 4
			},
			loader.Options{Prepare: sites.Prepare, Types: r.kernel.BTFCache()})
		if err != nil {
			t.Errorf("seed %d at %s, span %v, in scope %d: %s", seed, f.site.Name, f.span, setting.Scope, failed("loading", err).detail)
			continue
		}
		loaded.Discard()
	}
}
