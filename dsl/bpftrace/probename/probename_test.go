package probename

import (
	"strings"
	"testing"
)

var calls = strings.Fields("open openat read stat statx fstat newfstatat uname")

func sitesOf(text string) (Probe, string) {
	p, err := Parse(text, "vfs_read", "sched:sched_switch")
	var sites []string
	if err == nil {
		sites, err = p.Sites(calls)
	}
	if err != nil {
		return p, err.Error()
	}
	return p, strings.Join(sites, " ")
}

func TestSitesAndNames(t *testing.T) {
	// A row has an attach point, its patterns, a site that they match, and that site's name in bpftrace.
	for _, c := range [][4]string{
		{"k:vfs_*", "kprobe:vfs_*", "kprobe:vfs_read", "kprobe:vfs_read"},
		{"kr:loop_*", "kretprobe:loop_*", "kretprobe:loop:loop_add", "kretprobe:loop_add"},
		{"kprobe:vmlinux:$1+0x10", "kprobe:vmlinux:vfs_read+0x10", "kprobe:vfs_read+0x10", "kprobe:vmlinux:vfs_read+16"},
		{"kfunc:vfs_read", "fentry:vfs_read", "fentry:vfs_read", "fentry:vmlinux:vfs_read"},
		{"fr:*:loop_a*", "fexit:loop_a*", "fexit:loop:loop_add", "fexit:loop:loop_add"},
		{"rt:sched_switch", "rawtracepoint:sched_switch", "rawtracepoint:sched_switch", "rawtracepoint:vmlinux:sched_switch"},
		{"mine=t:$2", "tracepoint:sched:sched_switch", "tracepoint:sched:sched_switch", "mine"},
		{"t:syscalls:sys_enter_newstat", "syscall:stat", "syscall:stat", "tracepoint:syscalls:sys_enter_newstat"},
		{"t:syscalls:sys_exit_open*", "sysret:open*", "sysret:openat", "tracepoint:syscalls:sys_exit_openat"},
		{"t:syscalls:sys_enter_stat*", "syscall:statx"},
		{"t:syscalls:sys_enter_stat", ""},
		{"t:syscalls:sys_enter_new*", "syscall:stat syscall:fstat syscall:newfstatat syscall:uname"},
		{"t:syscalls:*", "syscall:* sysret:*"},
		{"t:*_read", "tracepoint:*:*_read syscall:read sysret:read"},
		{`u:"/a b":cpp:"x::y"`, "uprobe:/a b:x::y", "uprobe:/a b:x::y", "uprobe:/a b:cpp:x::y"},
		{"ur:./a:f*", "uretprobe:./a:f*", "uretprobe:./a:fn", "uretprobe:./a:fn"},
		{"u:./a:4096", "uprobe:./a:0x1000", "uprobe:./a:0x1000", "uprobe:./a:4096"},
		{"u:./a:_1", "uprobe:./a:_1"},
		{"u:main", "uprobe::main", "uprobe:/bin/a:main", "uprobe:/bin/a:main"},
		{"uprobe:./a@a.c:12", "uprobe:./a:a.c:12"},
		{"U:./a:tick", "usdt:./a:tick", "usdt:./a:app:tick", "usdt:./a:app:tick"},
		{"usdt::app:tick", "usdt:*:app:tick"},
		{"i:1s", "interval:us:1000000", "interval:us:1000000", "interval:us:1000000"},
		{"i:hz:99", "interval:us:10101.01", "interval:us:10101.01", "interval:hz:99"},
		{"p:ms:1e2", "profile:ms:100"},
		{"s:faults:", "software:page-faults:100", "software:page-faults:100", "software:faults"},
		{"software:cpu:1", "software:cpu-clock:10000"},
		{"h:backend-stalls:5", "hardware:stalled-cycles-backend:5"},
		{"w:0x10:8:wr", "watchpoint:0x10:8:rw", "watchpoint:0x10:8:rw", "watchpoint:16:8:rw"},
		{"BEGIN", "gtr has no sites for begin probes", "", "begin"},
		{"self:signal:SIGUSR1", "gtr has no sites for self probes", "", "self:signal:SIGUSR1"},
	} {
		p, sites := sitesOf(c[0])
		if sites != c[1] {
			t.Errorf("%s: got the sites %q, want %q", c[0], sites, c[1])
		}
		if name := p.Name(c[2]); c[3] != "" && name != c[3] {
			t.Errorf("%s: got the name %q, want %q", c[0], name, c[3])
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"kp:f": "unknown probe type", "k*:f": "has a wildcard", "kprobe": "the form is kprobe:[MODULE:]FUNCTION", "kr:f+1": "takes no offset",
		"k:f+x": "malformed", "k:0xffff": "by address", "k:$x": "positional parameter", "fentry:bpf:7:p": "BPF programs", "t:sched": "GROUP:NAME",
		"i:5": "below 1us", "i:m:5": "UNIT", "i:s:0": "UNIT", "i:9e99": "64 bits", "s:nothing": "not a software event", "iter:task:pin": "does not pin",
		"u:./a@a.c:1:2": "column", "begin:x": "malformed", "self:timer:x": "signal:NAME",
	} {
		if _, got := sitesOf(text); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
