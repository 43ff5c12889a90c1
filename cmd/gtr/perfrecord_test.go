package main

// These tests record with the current perf, and compare gtr replay with perf script, sample by sample.

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/internal/peers"
)

// A perfCase is one way to record. In its command, $framed and $frameless are testdata/perf/busy.c with and without
// frame pointers, $described has its unwind tables in .debug_frame, and "record" is perf record, writing to perf.data.
type perfCase struct {
	command string
	// has matches one of the samples, as String writes it. This keeps the comparison from being one of nothing.
	has string
	// warns matches gtr's messages. If it is empty, there must be none but those of usualWarnings.
	warns string
}

const (
	throughRecursion = `spin\+\w+ (for_a_while\+\w+ )?(recurse\+\w+ ){21}main`
	throughLibc      = `^worker .*qsort\w*\+\w+ sort\+\w+ for_a_while\+\w+ worker\+`
	fromKernel       = `do_syscall_64\+\w+ entry_SYSCALL_64\S+ \S*getppid`
)

func ownProcessCases() map[string]perfCase {
	return map[string]perfCase{
		"plain":        {command: "record -- $framed", has: `spin\+`},
		"fp":           {command: "record -g -- $framed", has: throughRecursion},
		"defer":        {command: "record --call-graph fp,defer -- $framed", has: fromKernel},
		"dwarf":        {command: "record --call-graph dwarf -- $frameless", has: throughLibc},
		"dwarf-short":  {command: "record --call-graph dwarf,256 -- $frameless", has: `recurse\+\w+ \[incomplete\]$`, warns: "perf copied too little"},
		"debug-frame":  {command: "record --call-graph dwarf -- $described", has: throughRecursion},
		"compressed":   {command: "record -z -m 64 --call-graph dwarf,16384 -- $frameless", has: `spin\+\w+ for_a_while\+\w+ handler\+.* main\+`},
		"aio":          {command: "record --compression-level=9 --aio -g -- $framed", has: throughRecursion},
		"group":        {command: "record -g -e '{cpu-clock,page-faults,context-switches}:S' -- $framed", has: `software:page-faults`},
		"read":         {command: "record -e cpu-clock:S --running-time -- $framed", has: `spin\+`},
		"group-of-all": {command: "record -e '{cpu-clock,page-faults}' -- $framed", has: `software:page-faults`},
		"several":      {command: "record -e cpu-clock/call-graph=dwarf/ -e page-faults/period=3/u -e task-clock/call-graph=fp/ -- $framed", has: ` 3 software:page-faults`},
		"tracepoints":  {command: "record -g -c 1 -e sched:sched_switch,syscalls:sys_enter_lseek,sched:sched_process_exec -- $framed", has: `tracepoint:syscalls:sys_enter_lseek .*lseek`},
		"addresses":    {command: "record -e page-faults -c 1 -d -T -P --sample-cpu --sample-identifier -- $framed", has: `addr=7\w+000 fault\+`},
		"stat":         {command: "record -s -k monotonic -- $framed", has: `spin\+`, warns: "the counts of --stat"},
		"switches":     {command: "record --switch-events --namespaces --all-cgroups -g -- $framed", has: throughRecursion, warns: `context switches of --switch-events \(\d+\), cgroups`},
		"registers":    {command: "record -I --user-regs=sp -W --code-page-size -g -- $framed", has: throughRecursion, warns: "registers, weights, page sizes"},
		"id-in-mmap":   {command: "record --buildid-mmap -g -- $framed", has: throughRecursion},
		"rebuilt":      {command: "cp $framed busy && perf record -q --no-bpf-event --no-buildid-mmap -o perf.data -g -- ./busy && rm busy && echo other > busy", has: throughRecursion},
		"deleted":      {command: "cp $framed busy && record -g -- ./busy && rm busy", has: ` busy\+\w+ busy\+`, warns: "missing, have changed .*/busy"},
		"threads":      {command: "record --threads -g -- $framed", has: throughRecursion},
		"threads-z":    {command: "record --threads -z --call-graph dwarf -- $frameless", has: throughLibc},
		"pipe":         {command: "record -g -e cpu-clock -e syscalls:sys_enter_lseek -o - -- $framed > perf.data", has: `tracepoint:syscalls:sys_enter_lseek`},
		"pipe-z":       {command: "record -z --call-graph fp,defer -o - -- $framed > perf.data", has: fromKernel},
		"process":      {command: "$framed again & record -g -p $! -- sleep 0.3; kill $!", has: `spin\+\w+ .*recurse\+\w+ main`},
		"per-thread":   {command: "record --per-thread -T --all-user -g -- $framed", has: throughRecursion},
		"overwrite":    {command: "record --overwrite -g -- $framed", has: throughRecursion},
		"perf-map":     {command: "record -g -- $framed generate", has: ` generated\+\w+ for_a_while`},
	}
}

func wholeSystemCases() map[string]perfCase {
	return map[string]perfCase{
		"all":   {command: "record -F 200 -a -g -- $framed", has: `^swapper `},
		"dwarf": {command: "record -F 200 -a --call-graph dwarf -z -- $frameless", has: ` main\+`},
		"kcore": {command: "record -F 200 --kcore -g -- $framed", has: "do_syscall_64"},
		"defer": {command: "record -a -c 1 -e sched:sched_switch --call-graph fp,defer --threads -- $framed", has: `schedule\+.*nanosleep`},
	}
}

func TestReplayEqualsPerfScript(t *testing.T) {
	need.Root(t)
	if testing.Short() || runtime.GOARCH != "amd64" {
		t.Skip("needs x86-64, and no -short")
	}
	if guest.Current() != "" {
		if _, err := os.Stat(guest.BinDir + "/perf"); err != nil {
			t.Skip("runs in a guest that the test itself starts")
		}
		comparePerfCases(t, wholeSystemCases(), guest.BinDir, "/busy")
		return
	}
	perf, programs := peers.Need(t, "perf"), t.TempDir()
	for name, flags := range map[string][]string{
		"framed": {"-fno-omit-frame-pointer"}, "frameless": {"-fomit-frame-pointer"}, "described": {"-g", "-fno-asynchronous-unwind-tables"},
	} {
		build := exec.Command(need.Tool(t, "gcc"), append(flags, "-O2", "-pthread", "-o", filepath.Join(programs, name), "testdata/perf/busy.c")...)
		if text, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	t.Run("own", func(t *testing.T) { comparePerfCases(t, ownProcessCases(), perf.Bin(), programs) })
	t.Run("system", func(t *testing.T) {
		if !*everywhere {
			t.Skip("needs -all")
		}
		m := guest.Machine{Kernel: guest.Newest(), Files: map[string]string{"/usr/local": perf.Folder, "/busy": programs}, Tools: []string{"unshare"}}
		m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestReplayEqualsPerfScript$", "-test.timeout=0"}})
	})
}

// usualWarnings are those that any run may cause.
var usualWarnings = regexp.MustCompile(`(?m)^gtr: (incomplete stacks: \d+, since (a caller|the recording ends|perf copied)|in the recorded run, ).*\n`)

func comparePerfCases(t *testing.T, cases map[string]perfCase, bin, programs string) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if guest.Current() == "" {
				t.Parallel() // perf record spends a second waiting.
			}
			dir := t.TempDir()
			shell := func(command string) (stdout, stderr string) {
				var out, messages bytes.Buffer
				cmd := exec.CommandContext(t.Context(), need.Tool(t, "unshare"), "-m", "sh", "-c", "mount -t tracefs nodev /sys/kernel/tracing\n"+command)
				cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &messages
				cmd.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "HOME="+dir, "DEBUGINFOD_URLS=",
					"framed="+programs+"/framed", "frameless="+programs+"/frameless", "described="+programs+"/described")
				if err := cmd.Run(); err != nil {
					t.Fatalf("%s: %v\n%s", command, err, &messages)
				}
				return out.String(), messages.String()
			}
			shell(`record() { perf record -q -N --no-bpf-event -o perf.data "$@"; }` + "\n" + c.command)
			fields := "comm,pid,tid,time,period,event,ip,sym,symoff,dso,dsoff"
			if strings.Contains(c.command, " -d ") {
				fields += ",addr,cpu"
			}
			script, _ := shell("perf script -i perf.data --ns --no-inline -F " + fields)
			replay := "gtr replay -f json perf.data"
			if strings.Contains(c.command, "-o -") {
				replay = "cat perf.data | gtr replay -f json -"
			}
			lines, messages := shell(replay)
			got := parseReplay(t, lines)
			if name == "perf-map" && len(got) > 0 {
				_ = os.Remove(fmt.Sprintf("/tmp/perf-%d.map", got[0].PID))
			}
			compareSamples(t, got, parseScript(t, script), c.command)
			if has := regexp.MustCompile(c.has); !slices.ContainsFunc(got, func(s replayedSample) bool { return has.MatchString(s.String()) }) {
				t.Errorf("none of %d samples matches %s", len(got), c.has)
			}
			if !regexp.MustCompile(c.warns).MatchString(messages) || c.warns == "" && usualWarnings.ReplaceAllString(messages, "") != "" {
				t.Errorf("gtr says:\n%s", messages)
			}
		})
	}
}

type replayedSample struct {
	Type, Comm, Site, Addr, Symbol string
	Time, Period                   uint64
	CPU, PID, TID                  int
	Stack                          []string
}

func (s replayedSample) frames() []string {
	if s.Stack == nil {
		return []string{s.Symbol}
	}
	return s.Stack
}

func (s replayedSample) String() string {
	return fmt.Sprintf("%s %d/%d %d %d %s addr=%s %s", s.Comm, s.PID, s.TID, s.Time, s.Period, s.Site, strings.TrimPrefix(s.Addr, "0x"), strings.Join(s.frames(), " "))
}

func parseReplay(t *testing.T, lines string) (samples []replayedSample) {
	for line := range strings.Lines(lines) {
		var s replayedSample
		if err := json.Unmarshal([]byte(line), &s); err != nil {
			t.Fatal(err)
		} else if s.Type == "sample" {
			samples = append(samples, s)
		}
	}
	return samples
}

type scriptedSample struct {
	text, comm, event, addr string
	time, period            uint64
	cpu, pid, tid           int
	frames                  []scriptedFrame
}

// A scriptedFrame has an offset in its function. If that has no name, the offset is in the file, and
// without a file it is the address.
type scriptedFrame struct {
	function, file string
	offset         uint64
}

var (
	scriptHead  = regexp.MustCompile(`^ *(.*?) +(-?\d+)/(-?\d+) +(?:\[(\d+)\] +)?(\d+)\.(\d+): +(\d+) +(\S+): (.*)`)
	scriptFrame = regexp.MustCompile(`([0-9a-f]+) (\S+?)(?:\+0x([0-9a-f]+))? \(([^)]*?)(?:\+0x([0-9a-f]+))?\)`)
)

func parseScript(t *testing.T, text string) (samples []scriptedSample) {
	number := func(digits string, base int) uint64 {
		n, _ := strconv.ParseUint(digits, base, 64)
		return n
	}
	for line := range strings.Lines(text) {
		rest := line
		if m := scriptHead.FindStringSubmatch(line); m != nil {
			s := scriptedSample{comm: m[1], event: m[8], time: number(m[5]+m[6], 10), period: number(m[7], 10), cpu: int(number(m[4], 10))}
			s.pid, _ = strconv.Atoi(m[2])
			s.tid, _ = strconv.Atoi(m[3])
			if rest = m[9]; m[4] != "" {
				s.addr = "0x" + strings.Fields(rest)[0]
			}
			samples = append(samples, s)
		} else if samples == nil || line != "\n" && line[0] != '\t' {
			t.Fatalf("perf script prints %q", line)
		}
		s := &samples[len(samples)-1]
		s.text += line
		if all := scriptFrame.FindAllStringSubmatch(rest, -1); all != nil {
			m := all[len(all)-1] // The data address may have a name before it.
			frame := scriptedFrame{m[2], m[4], number(m[3], 16)}
			if strings.HasPrefix(frame.file, "/tmp/perf-vdso.so") { // This is perf's copy of it.
				frame.file = "[vdso]"
			}
			if strings.HasSuffix(frame.file, "/kcore") {
				frame.file = "[kernel.kallsyms]"
			}
			// gtr names neither the head of the PLT, nor the variables that a broken chain of frame pointers leads to.
			if m[2] == "[unknown]" || m[2] == ".plt" || isData(frame.file, number(m[5], 16)) {
				frame.function, frame.offset = "", number(cmp.Or(m[5], m[1]), 16)
			}
			if frame.function == "" && !strings.HasPrefix(frame.file, "/") && frame.file != "[vdso]" || frame.file == "//anon" {
				frame.offset = number(m[1], 16)
			}
			s.frames = append(s.frames, frame)
		}
	}
	return samples
}

// programHeaders has those of each file that isData has read.
var programHeaders sync.Map

func isData(path string, offset uint64) bool {
	headers, known := programHeaders.Load(path)
	if !known {
		headers = []*elf.Prog(nil)
		if file, err := elf.Open(path); err == nil {
			headers, _ = file.Progs, file.Close()
		}
		programHeaders.Store(path, headers)
	}
	segments := headers.([]*elf.Prog)
	return segments != nil && !slices.ContainsFunc(segments, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 && offset-p.Off < p.Filesz })
}

func compareSamples(t *testing.T, got []replayedSample, want []scriptedSample, command string) {
	if !slices.IsSortedFunc(got, func(a, b replayedSample) int { return cmp.Compare(a.Time, b.Time) }) {
		t.Error("the samples are not in the order of time")
	}
	// perf shows a sample only when its deferred frames have come, and with the name that the thread has then.
	deferred := strings.Contains(command, "defer")
	slices.SortStableFunc(want, func(a, b scriptedSample) int { return cmp.Or(cmp.Compare(a.time, b.time), a.tid-b.tid) })
	slices.SortStableFunc(got, func(a, b replayedSample) int { return cmp.Or(cmp.Compare(a.Time, b.Time), a.TID-b.TID) })
	if len(got) != len(want) {
		t.Fatalf("gtr has %d samples, and perf %d", len(got), len(want))
	}
	differing := 0
	for i, w := range want {
		g := got[i]
		_, event, _ := strings.Cut(g.Site, ":")
		if g.Time != w.time || g.Period != w.period || g.PID != w.pid || g.TID != w.tid || !strings.Contains(w.event, event) ||
			g.Comm != w.comm && !deferred && w.comm[0] != ':' || w.addr != "" && (g.Addr != w.addr || g.CPU != w.cpu) ||
			!sameFrames(g, w.frames, strings.Contains(command, "dwarf")) {
			if differing++; differing <= 2 {
				t.Errorf("gtr has\n%v\nand perf\n%s", g, w.text)
			}
		}
	}
	t.Logf("%d of %d samples differ", differing, len(got))
}

func sameFrames(s replayedSample, want []scriptedFrame, unwound bool) bool {
	got := s.frames()
	// Where frames are missing, gtr says so. perf shows the cookie of a deferred stack, or else nothing.
	got = slices.DeleteFunc(slices.Clone(got), func(frame string) bool { return frame == "[incomplete]" })
	want = slices.DeleteFunc(want, func(f scriptedFrame) bool { return f.function == "(cookie)" })
	// perf's unwinder stops sooner at the last word of the copy, in clone3, and in other code that has no table.
	// It also loses a frame pointer that an epilogue has just popped, since the copy starts above its slot.
	inClone := len(want) > 0 && strings.Contains(want[len(want)-1].function, "clone")
	isOutermost := func(frame string) bool {
		return strings.HasPrefix(frame, "_start+") || strings.HasPrefix(frame, "clone3+")
	}
	if unwound && len(got) > len(want) && (len(got) == len(want)+1 || inClone || isOutermost(got[len(got)-1])) {
		got = got[:len(want)]
	}
	if len(got) != len(want) {
		return false
	}
	for i, w := range want {
		name, digits, _ := strings.Cut(got[i], "+0x")
		if bare, isBare := strings.CutPrefix(name, "0x"); isBare {
			name, digits = "", bare
		}
		offset, _ := strconv.ParseUint(digits, 16, 64)
		// gtr keeps 48 bits of an address at which there is no code.
		switch distance := (offset - w.offset) % (1 << 48); {
		// A call was the last instruction before this symbol. gtr names the code that has the call.
		case i > 0 && !strings.HasPrefix(got[i-1], "asm_") && w.offset == 0 && w.function != "" && offset > 0:
		// If this is its last frame, perf's unwinder takes it for a return address, and finds no name.
		case name == "__restore_rt" && i == len(want)-1:
		// perf's unwinder gives the byte before a return address.
		case distance != 0 && (!unwound || distance != 1):
			return false
		case w.function == "":
			if name != "" && name != filepath.Base(w.file) {
				return false
			}
		// In the system's code a function may have several names. Equal offsets show that it is the same one.
		case name != w.function && (name == "" || !strings.Contains(w.file, "/lib") && w.file[0] != '['):
			return false
		}
	}
	return true
}
