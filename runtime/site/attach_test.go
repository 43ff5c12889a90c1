package site

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/internal/guest"
)

// A countingProgram is a BPF program that counts how often it runs in the test's thread. It keeps one count for
// each attach cookie.
type countingProgram struct {
	*ebpf.Program
	counts *ebpf.Map
}

func newCountingProgram(t *testing.T, s *Sites, site *target.Site) countingProgram {
	t.Helper()
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	counts, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 8})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = counts.Close() })
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		t.Fatal(err)
	}
	cookie := asm.FnGetAttachCookie.Call()
	if site.Hook != target.Kprobe && site.Hook != target.MultiKprobe && site.Hook != target.Tracepoint {
		cookie = asm.Mov.Imm(asm.R0, 0)
	}
	spec := &ebpf.ProgramSpec{License: "GPL", Instructions: asm.Instructions{
		cookie,
		asm.StoreMem(asm.RFP, -4, asm.R0, asm.Word),
		asm.LoadImm(asm.R1, int64(namespace.Dev), asm.DWord),
		asm.LoadImm(asm.R2, int64(namespace.Ino), asm.DWord),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, -16), asm.Mov.Imm(asm.R4, 8),
		asm.FnGetNsCurrentPidTgid.Call(),
		asm.LoadMem(asm.R0, asm.RFP, -16, asm.Word),
		asm.JNE.Imm(asm.R0, int32(unix.Gettid()), "done"),
		asm.LoadMapPtr(asm.R1, counts.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, -4),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "done"),
		asm.Mov.Imm(asm.R1, 1), asm.StoreXAdd(asm.R0, asm.R1, asm.DWord),
		// A classic tracepoint's program must return 1, or perf's other users would not see the event.
		asm.Mov.Imm(asm.R0, int32(map[bool]int{true: 1}[site.Hook == target.Tracepoint])).WithSymbol("done"),
		asm.Return(),
	}}
	if err := s.Prepare(spec, site); err != nil {
		t.Fatal(err)
	}
	prog, err := ebpf.NewProgram(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = prog.Close() })
	return countingProgram{prog, counts}
}

func (c countingProgram) expect(t *testing.T, want ...uint64) {
	t.Helper()
	got := make([]uint64, len(want))
	for i := range got {
		if err := c.counts.Lookup(uint32(i), &got[i]); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

// rename renames the current thread some number of times. Each time, it passes once through the tracepoint
// task_rename and the function __set_task_comm.
func rename(t *testing.T, times int) {
	t.Helper()
	for range times {
		if err := os.WriteFile("/proc/thread-self/comm", []byte("renamed"), 0); err != nil {
			t.Fatal(err)
		}
	}
}

func openLinks() (n int) {
	files, _ := os.ReadDir("/proc/self/fd")
	for _, file := range files {
		if to, _ := os.Readlink("/proc/self/fd/" + file.Name()); strings.Contains(to, "link") || strings.Contains(to, "perf_event") {
			n++
		}
	}
	return n
}

func TestEachHookCountsExactly(t *testing.T) {
	s := newSites(t)
	patterns := []string{"tracepoint:task:task_rename", "rawtracepoint:task_rename"}
	if guest.Current() != "" {
		patterns = append(patterns, "kprobe:__set_task_comm", "kretprobe:__set_task_comm")
	}
	if guest.Current() != "" && runtime.GOARCH == "amd64" {
		patterns = append(patterns, "fentry:__set_task_comm", "fexit:__set_task_comm")
	}
	for _, pattern := range patterns {
		t.Run(pattern, func(t *testing.T) {
			site := resolve(t, s, pattern).Sites[0]
			c := newCountingProgram(t, s, site)
			links, err := s.Attach(c.Program, []Point{{Site: site}}, AttachOptions{})
			if err != nil {
				t.Fatal(err)
			}
			rename(t, 7)
			if openLinks() == 0 {
				t.Error("no link is open")
			}
			if err := links.Close(); err != nil || openLinks() != 0 {
				t.Errorf("closing gives %v, and leaves %d open", err, openLinks())
			}
			rename(t, 1)
			if site.Session && isReturn(site) {
				c.expect(t, 2*7) // the program runs at the entry too
			} else {
				c.expect(t, 7)
			}
		})
	}
}

func TestRefusalsAndCookies(t *testing.T) {
	guest.Only(t)
	s := newSites(t)
	hooks := []target.Hook{target.Kprobe}
	if s.support.multiKprobes() {
		hooks = append(hooks, target.MultiKprobe)
	}
	for _, hook := range hooks {
		var points []Point
		// The kernel forbids probing notify_die, and the last two points are at the same address.
		for i, name := range []string{"__set_task_comm", "ksys_sync", "notify_die", "comm_write", "comm_write"} {
			site := *resolve(t, s, "kprobe:"+name).Sites[0]
			site.Hook = hook
			points = append(points, Point{&site, uint64(i)})
		}
		c := newCountingProgram(t, s, points[0].Site)
		_, err := s.Attach(c.Program, points, AttachOptions{})
		if refused, is := errors.AsType[*PointError](err); !is || refused.Site != points[2].Site || openLinks() != 0 {
			t.Errorf("hook %d: got %v, with %d left open", hook, err, openLinks())
		}
		var skipped []string
		done := 0
		links, err := s.Attach(c.Program, points, AttachOptions{
			Progress: func(n, _ int) { done = n },
			Skip: func(refused *PointError) bool {
				skipped = append(skipped, refused.Site.Func+": "+refused.Reason)
				return true
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		rename(t, 3)
		if err := links.Close(); err != nil || done != len(points) || !slices.Equal(skipped, []string{"notify_die: the kernel forbids probing this function"}) {
			t.Errorf("hook %d: %v; %d done; skipped %q", hook, err, done, skipped)
		}
		c.expect(t, 3, 0, 0, 3, 3)
	}
}
