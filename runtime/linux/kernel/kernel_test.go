package kernel

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/internal/guest"
	"gtr/internal/need"
)

func open(t *testing.T, options Options) *Kernel {
	t.Helper()
	k, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = k.Close() })
	return k
}

func TestParseFormat(t *testing.T) {
	format, err := ParseFormat(`name: sample
ID: 7
format:
	field:const char * const name;	offset:8;	size:8;	signed:0;
	field:char comm[16];	offset:16;	size:16;	signed:1;
	field:__u8 addr[sizeof(struct in6_addr)];	offset:32;	size:16;	signed:0;
	field:__data_loc char[] path;	offset:48;	size:4;	signed:0;
	field:__rel_loc u32[] ids;	offset:52;	size:4;	signed:0;

print fmt: "text
field: that is none"
`)
	want := &Format{Name: "sample", ID: 7, Fields: []Field{
		{Name: "name", Type: "const char * const", Offset: 8, Size: 8},
		{Name: "comm", Type: "char", Shape: Array, Length: 16, Offset: 16, Size: 16, Signed: true},
		{Name: "addr", Type: "__u8", Shape: Array, Offset: 32, Size: 16},
		{Name: "path", Type: "char", Shape: DataLoc, Offset: 48, Size: 4},
		{Name: "ids", Type: "u32", Shape: RelLoc, Offset: 52, Size: 4},
	}, Print: " \"text\nfield: that is none\"\n"}
	if err != nil || !reflect.DeepEqual(format, want) {
		t.Errorf("got %+v, %v", format, err)
	}
}

func TestEveryFormatParses(t *testing.T) {
	need.Root(t)
	k := open(t, Options{})
	names, err := k.Tracepoints()
	if err != nil || !slices.Contains(names, "sched:sched_switch") {
		t.Fatalf("%d tracepoints, %v", len(names), err)
	}
	for _, full := range names {
		group, name, _ := strings.Cut(full, ":")
		if format, err := k.Format(group, name); err != nil || format.Name != name {
			t.Errorf("%s: %v", full, err)
		}
	}
}

func TestSyscallNumbers(t *testing.T) {
	calls := Syscalls(runtime.GOARCH)
	for name, number := range map[string]int{"read": unix.SYS_READ, "openat": unix.SYS_OPENAT, "clone3": unix.SYS_CLONE3} {
		if !slices.ContainsFunc(calls, func(call Syscall) bool { return call.Name == name && call.Number == number }) {
			t.Errorf("%s is not number %d", name, number)
		}
	}
}

func TestMissingCapabilitiesAreNamed(t *testing.T) {
	if err := checkCapabilities(1 << unix.CAP_BPF); err == nil || !strings.Contains(err.Error(), "lacks CAP_PERFMON (") {
		t.Errorf("with only CAP_BPF: %v", err)
	}
	if err := checkCapabilities(1 << unix.CAP_SYS_ADMIN); err != nil {
		t.Errorf("with CAP_SYS_ADMIN: %v", err)
	}
}

func TestFilesOfNoUse(t *testing.T) {
	text := filepath.Join(t.TempDir(), "text")
	if err := os.WriteFile(text, []byte("neither ELF nor BTF"), 0o644); err != nil {
		t.Fatal(err)
	}
	self, _ := os.Executable()
	_, missing := Open(Options{BTF: text + ".not"})
	_, notBTF := target.ParseType(open(t, Options{BTF: text}).Target().Types, "struct file")
	_, notELF := open(t, Options{Vmlinux: text}).DebugFiles()
	_, notKernel := open(t, Options{Vmlinux: self}).DebugFiles()
	for want, err := range map[string]error{
		"no such file": missing, "cannot read BTF from": notBTF, "not a whole 64-bit ELF": notELF, "give the uncompressed vmlinux": notKernel,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Decoding these at once, without gtr's lock, ends in "concurrent map writes".
func TestKernelAndModuleTypesAtOnce(t *testing.T) {
	guest.Only(t)
	k := open(t, Options{})
	k.DecodeEverywhere("nothing") // reads the files
	var group sync.WaitGroup
	for module, name := range map[string]string{"": "task_struct", "loop": "loop_device", "xfs": "xfs_mount"} {
		group.Go(func() {
			if found, _ := k.TypesIn(module, name); len(found) == 0 {
				t.Errorf("module %q has no %s", module, name)
			}
		})
	}
	group.Wait()
}
