package site

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/internal/need"
	"gtr/runtime/linux/kernel"
)

// FuzzSite resolves sites, and attaches nothing. It opens no perf event, and no file
// but a program of its own.
func FuzzSite(f *testing.F) {
	s, program := newSites(f), filepath.Join(f.TempDir(), "usdt")
	if out, err := exec.CommandContext(f.Context(), need.Tool(f, "gcc"), "-O2", "-g", "-o", program, "../../cmd/gtr/testdata/user/src/usdt.c").CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, out)
	}
	all := kinds()
	for kindName, seeds := range map[string][]string{
		"syscall": {"open?t", "sys_read"}, "sysret": {"exec*"}, "tracepoint": {"sched:sched_wak*", "sched_switch"}, "rawtracepoint": {"sys_enter"},
		"kprobe": {"vfs_read+4", "fs/open.c:10", "xfs:f"}, "fexit": {"vfs_read"}, "interval": {"ms:10", "1m30s"},
		"uprobe": {"main", "main+0x4", "usdt.c:20", "0x1000", "a::b<int>(char)"}, "uretprobe": {"m*"}, "usdt": {"*:*", "a-b"},
		"profile": {"hz:99"}, "software": {"page-faults:100"}, "hardware": {"cycles"}, "pmu": {"software/config=2,period=5/:7"},
		"watchpoint": {"0x1000:8:rw", "a.out:v:4:w"},
	} {
		for _, rest := range seeds {
			f.Add(uint8(slices.IndexFunc(all, func(k kind) bool { return k.name == kindName })), rest, false)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, rest string, span bool) {
		k := all[int(which)%len(all)]
		if slices.Contains([]string{"uprobe", "uretprobe", "usdt"}, k.name) {
			rest = program + ":" + rest
		}
		pattern := k.name + ":" + rest
		var err error
		if r, isPerf := perfRequest(pattern); isPerf {
			for _, one := range expandEvents(r) {
				_, err = s.samplingEvent(one)
			}
		} else {
			var match Match
			if match, err = s.Resolve(pattern, Options{Span: span}); err == nil {
				checkMatch(t, match, span)
			}
		}
		if err != nil && !errors.As(err, new(*diag.Error)) && !errors.As(err, new(*diag.MachineError)) {
			t.Errorf("%q: neither the script nor the machine is blamed: %v", pattern, err)
		}
	})
}

func checkMatch(t *testing.T, match Match, span bool) {
	t.Helper()
	if len(match.Sites) == 0 {
		t.Fatal("there is no site, and no error")
	}
	site := match.Sites[0]
	if site.Args(); site.Name == "" || span && site.Return == nil {
		t.Errorf("the site is %+v", site)
	}
}

// FuzzFormat checks that no argument is read beyond its field, whatever the file says.
func FuzzFormat(f *testing.F) {
	s := newSites(f)
	for _, field := range []string{
		"pid_t pid", "const char * const name", "char comm[16]", "__u8 addr[sizeof(struct in6_addr)]", "unsigned long args[1]",
		"__data_loc char[] path", "__rel_loc u32[] ids", "enum pid_type type", "struct list_head l",
	} {
		f.Add("name: a\nID: 7\nformat:\n\tfield:" + field + ";\toffset:8;\tsize:8;\tsigned:0;\n\nprint fmt: \"\"\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		format, err := kernel.ParseFormat(text)
		if err != nil {
			return
		}
		for _, field := range format.Fields {
			arg := s.fieldArg(format, field)
			size, err := btf.Sizeof(arg.Type)
			if err != nil || size > int(field.Size) || types.Declare(arg.Type, arg.Name) == "" {
				t.Errorf("%+v gives %v of %d bytes, %v", field, arg.Type, size, err)
			}
		}
	})
}
