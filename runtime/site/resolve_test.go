package site

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gtr/compiler/target"
	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

func newSites(t testing.TB) *Sites {
	t.Helper()
	need.Root(t)
	k, err := kernel.Open(kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = k.Close() })
	return New(k)
}

func resolve(t *testing.T, s *Sites, pattern string) Match {
	t.Helper()
	match, err := s.Resolve(pattern, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return match
}

func expectErrors(t *testing.T, s *Sites, options Options, wanted map[string]string) {
	t.Helper()
	for pattern, want := range wanted {
		if _, err := s.Resolve(pattern, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestMatchesAgreesWithPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab*?]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,6}`).Draw(t, "name")
		if want, _ := path.Match(pattern, name); wildcard.Matches(pattern, name) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestErrors(t *testing.T) {
	s := newSites(t)
	expectErrors(t, s, Options{}, map[string]string{
		"vfs_read":                          "does not say its kind",
		"kprob:vfs_read":                    "did you mean kprobe:vfs_read",
		"kfunc:vmlinux:vfs_read":            "gtr spells it fentry:vfs_read",
		"BEGIN":                             "on_start",
		"syscall:":                          "the form is syscall:NAME",
		"syscall:opnat":                     "did you mean syscall:openat",
		"sysret:sys_newfstat":               "did you mean sysret:fstat",
		"tracepoint:sched_switch":           "did you mean tracepoint:sched:sched_switch",
		"tracepoint:syscalls:sys_exit_read": "use sysret:read",
		"rawtracepoint:sched_swich":         "did you mean rawtracepoint:sched_switch",
		"rawtracepoint:sched:sched_switch":  "has no group: rawtracepoint:sched_switch",
		"interval:us:1":                     "too short",
		"interval:s:99999999999":            "too long",
		"interval:hz:1":                     "the form is",
		"kprobe:a:b:c":                      "the form is",
		"kprobe:vfs_read+x":                 "the form is",
		"kprobe:vfs_*+4":                    "the form is",
		"kprobe:open.c:0x":                  "the form is",
		"kretprobe:vfs_read+4":              "use kprobe:vfs_read+4",
		"kernel:fs/open.c:10":               "use kprobe:fs/open.c:10",
	})
	expectErrors(t, s, Options{Span: true}, map[string]string{
		"sysret:read":                   "name the entry: syscall:read",
		"fexit:vfs_read":                "name the entry: fentry:vfs_read",
		"kprobe:vfs_read+4":             "name the function alone",
		"tracepoint:sched:sched_switch": "span takes syscall:, kernel:, kprobe:, fentry: and uprobe:",
	})
}

func TestDescribe(t *testing.T) {
	s := newSites(t)
	for pattern, want := range map[string]string{
		"sysret:close":                        "int fd; returns long",
		"tracepoint:sched:sched_process_exec": "char filename[]; pid_t pid; pid_t old_pid",
		"rawtracepoint:sched_process_fork":    "struct task_struct *parent; struct task_struct *child",
	} {
		site := resolve(t, s, pattern).Sites[0]
		if got := strings.Join(Describe(site), "; "); got != want {
			t.Errorf("%s: got %q", pattern, got)
		}
		if again := resolve(t, s, pattern+"*").Sites; !slices.Contains(again, site) {
			t.Errorf("%s: a wildcard gives another *Site", pattern)
		}
	}
}

func TestFindFunctions(t *testing.T) {
	var text strings.Builder
	for i, line := range []string{
		"T _stext", "t __pfx_get", "T get", "t get.cold", "t get.part.0", "t get.isra.0.constprop.1", "t show", "t show", "T sys_id",
		"T _sinittext", "t get_boot", "T _einittext", "d get_data", "t show\t[mod_a]", "t get_own\t[mod_a]", "t get_prog\t[bpf]", "d get_own\t[mod_b]",
	} {
		fmt.Fprintf(&text, "ffffffff8100%02x00 %s\n", i, line)
	}
	table, err := kallsyms.Parse(text.String() + "ffffffff81000800 T sys_alias\n")
	if err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"get":          "get! get.isra.0.constprop.1!",
		"get*":         "get! get.isra.0.constprop.1! mod_a:get_own",
		"get.part.0":   "get.part.0!",
		"get+4":        "get!",
		"show":         "show? show? mod_a:show",
		"mod-a:show":   "mod_a:show",
		"vmlinux:show": "show? show?",
		"mod_*:*":      "mod_a:show mod_a:get_own",
		"sys_*":        "sys_id!",
		"sys_alias":    "sys_alias!",
		"_*":           "",
	} {
		q, err := parseQuery(request{kind: kind{name: "kprobe"}, rest: pattern})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range findFunctions(table, q) {
			got = append(got, qualified(f.Module, f.Name)+choose(f.unique, "!", "")+choose(f.ambiguous, "?", ""))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q (! is unique, ? has a twin)", pattern, got, want)
		}
	}
}

func TestFunctionErrors(t *testing.T) {
	guest.Only(t)
	s := newSites(t)
	expectErrors(t, s, Options{}, map[string]string{
		"kernel:vfs_raed":        "did you mean kernel:vfs_read",
		"kprobe:sys_openat":      "use syscall:openat",
		"kprobe:start_kernel":    "the code for booting is freed",
		"kprobe:lop:lo_ioctl":    "no module lop is loaded; did you mean loop?",
		"kprobe:xfs:lo_ioctl":    "did you mean kprobe:loop:lo_ioctl?",
		"kprobe:vfs_read+0x9999": "past the function's end",
		"kprobe:fs/open.c:10":    "needs the kernel's DWARF",
		"kernel:zzyzx":           "inlined",
	})
	if guest.Current() == "arm64" {
		expectErrors(t, s, Options{}, map[string]string{"fexit:vfs_read": "kretprobe:vfs_read works here"})
		return
	}
	expectErrors(t, s, Options{}, map[string]string{"kprobe:jiffies": `kvar("jiffies")`})
	if guest.Current() != "newest" { // The newest kernel uses kprobes for these sites.
		expectErrors(t, s, Options{}, map[string]string{"fentry:m_start": "use kprobe:m_start", "fexit:_printk": "a variable number of arguments"})
	}
}

func TestKernelChoosesTheHook(t *testing.T) {
	guest.Only(t)
	s := newSites(t)
	few, many, copies, odd := target.Trampoline, target.Kprobe, target.Kprobe, target.Kprobe
	switch guest.Current() {
	case "6.12":
		many, copies = target.MultiKprobe, target.MultiKprobe
	case "newest":
		few, many, copies, odd = target.MultiKprobe, target.MultiKprobe, target.MultiKprobe, target.MultiKprobe
	case "arm64":
		few = target.Kprobe
	}
	for pattern, want := range map[string]target.Hook{
		"kernel:vfs_read": few, "kernel:lo_ioctl": few, "kernel:tcp_*": many, "kernel:m_start": copies,
		"kernel:_printk": odd, "kernel:do_futex": odd, "kprobe:vfs_read": target.Kprobe,
	} {
		for _, site := range resolve(t, s, pattern).Sites {
			if site.Hook != want {
				t.Errorf("%s has hook %d, want %d", site.Name, site.Hook, want)
			}
		}
	}
}

// Functions of one name in different modules each get their own arguments from BTF. Two in the same module get
// none, since BTF cannot tell them apart.
func TestCopiesHaveTheirOwnArguments(t *testing.T) {
	guest.Only(t)
	pattern := choose(guest.Current() == "6.12" || guest.Current() == "newest", "kprobe:stats_show", "kprobe:status_show")
	described := map[string]bool{}
	for _, site := range resolve(t, newSites(t), pattern).Sites {
		described[fmt.Sprint(site.Attach.Module != "", site.Args()[0].Name != "")] = true
	}
	if len(described) != 2 || !described["true true"] || !described["false false"] {
		t.Errorf("{in a module, has names}: %v", described)
	}
}
