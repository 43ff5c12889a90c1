package probename

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Sites returns the patterns of gtr's sites that together stand for the probe, or the reason why gtr has none. No site
// matches two of them. The probe matches if any of them does, and with no patterns it matches nothing. syscalls are the
// names that gtr has for this machine's system calls.
func (p Probe) Sites(syscalls []string) ([]string, error) {
	if p.Kind == "tracepoint" {
		return p.tracepointSites(syscalls), nil
	}
	rest, err := p.siteAfterKind()
	if err != nil {
		return nil, err
	}
	return []string{p.Kind + ":" + rest}, nil
}

func (p Probe) siteAfterKind() (string, error) {
	place := p.Func
	switch {
	case p.Func == "":
		place = fmt.Sprintf("%#x", p.Offset)
	case p.Offset != 0:
		place += fmt.Sprintf("+%#x", p.Offset)
	}
	switch p.Kind {
	case "kprobe", "kretprobe", "fentry", "fexit", "rawtracepoint":
		switch {
		case p.Func == "":
			return "", errors.New("gtr does not probe the kernel by address; write FUNCTION+OFFSET")
		case p.Target == "bpf":
			return "", errors.New("gtr does not probe BPF programs")
		case p.Target == "*":
			return place, nil
		}
		return join(p.Target, place), nil
	case "uprobe", "uretprobe":
		return p.Target + ":" + place, nil
	case "usdt":
		return join(cmp.Or(p.Target, "*"), p.Namespace, p.Func), nil
	case "iter":
		return p.Func, nil
	case "interval", "profile":
		if p.Kind == "interval" && p.Target == "hz" {
			return "us:" + strconv.FormatFloat(float64(1e9/p.Count)/1e3, 'f', -1, 64), nil
		}
		// The kernel lengthens a shorter period to this one, and gtr's own sites refuse it.
		const shortestMicroseconds = 10
		return join(p.Target, number(max(p.Count, map[string]uint64{"us": shortestMicroseconds}[p.Target]))), nil
	case "software", "hardware":
		return p.eventSite()
	case "watchpoint":
		return join(place, number(p.Count), p.Mode), nil
	}
	return "", fmt.Errorf("gtr has no sites for %s probes", p.Kind)
}

// join puts colons between the parts that are not empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ":")
}

// number returns n in decimal, or "" for 0.
func number(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

// An Event is a perf event that bpftrace has a name for.
type Event struct {
	Kind, Name, Alias string
	// perfName is the name in gtr and perf, if that differs.
	perfName     string
	defaultCount uint64
}

// Events returns the events of software and hardware probes.
func Events() []Event {
	return []Event{
		{"hardware", "backend-stalls", "", "stalled-cycles-backend", 1e6},
		{"hardware", "branch-instructions", "branches", "", 1e5},
		{"hardware", "branch-misses", "", "", 1e5},
		{"hardware", "bus-cycles", "", "", 1e5},
		{"hardware", "cache-misses", "", "", 1e6},
		{"hardware", "cache-references", "", "", 1e6},
		{"hardware", "cpu-cycles", "cycles", "", 1e6},
		{"hardware", "frontend-stalls", "", "stalled-cycles-frontend", 1e6},
		{"hardware", "instructions", "", "", 1e6},
		{"hardware", "ref-cycles", "", "", 1e6},
		{"software", "alignment-faults", "", "", 1},
		{"software", "bpf-output", "", "", 1},
		{"software", "context-switches", "cs", "", 1000},
		{"software", "cpu-clock", "cpu", "", 1e6},
		{"software", "cpu-migrations", "", "", 1},
		{"software", "dummy", "", "", 1},
		{"software", "emulation-faults", "", "", 1},
		{"software", "major-faults", "", "", 1},
		{"software", "minor-faults", "", "", 100},
		{"software", "page-faults", "faults", "", 100},
		{"software", "task-clock", "", "", 1},
	}
}

func (p Probe) eventSite() (string, error) {
	// The kernel lengthens a shorter period of a clock to this many nanoseconds, and gtr's sites refuse one.
	const shortestPeriod = 10_000
	for _, event := range Events() {
		if event.Kind == p.Kind && (event.Name == p.Target || event.Alias == p.Target) {
			count := cmp.Or(p.Count, event.defaultCount)
			if strings.HasSuffix(event.Name, "-clock") {
				count = max(count, shortestPeriod)
			}
			return join(cmp.Or(event.perfName, event.Name), number(count)), nil
		}
	}
	return "", fmt.Errorf("%s is not a %s event", p.Target, p.Kind)
}

// Matches reports whether a name matches one of bpftrace's patterns, in which * stands for any text.
func Matches(pattern, name string) bool {
	literal := strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`, "/", "\x00")
	matched, _ := path.Match(literal.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

func (p Probe) tracepointSites(syscalls []string) (sites []string) {
	if p.Target != "syscalls" {
		sites = append(sites, join(p.Kind, p.Target, p.Func))
	}
	if !Matches(p.Target, "syscalls") {
		return sites
	}
	for _, side := range [][2]string{{"sys_enter_", "syscall:"}, {"sys_exit_", "sysret:"}} {
		prefix, kind := side[0], side[1]
		matched := slices.DeleteFunc(slices.Clone(syscalls), func(call string) bool { return !Matches(p.Func, prefix+entryPoint(call)) })
		// A wildcard is kept if it selects the same calls under their other names.
		pattern := strings.TrimPrefix(p.Func, prefix)
		if len(matched) == len(syscalls) {
			pattern = "*"
		}
		if len(matched) > 1 && !slices.ContainsFunc(syscalls, func(call string) bool { return Matches(pattern, call) != slices.Contains(matched, call) }) {
			matched = []string{pattern}
		}
		for _, call := range matched {
			sites = append(sites, kind+call)
		}
	}
	return sites
}

// renamedCalls has the system calls whose entry points, and so their tracepoints, have another name.
func renamedCalls() [][2]string {
	return [][2]string{
		{"stat", "newstat"}, {"fstat", "newfstat"}, {"lstat", "newlstat"}, {"uname", "newuname"}, {"sendfile", "sendfile64"}, {"umount2", "umount"},
	}
}

func entryPoint(call string) string {
	if i := slices.IndexFunc(renamedCalls(), func(names [2]string) bool { return names[0] == call }); i >= 0 {
		return renamedCalls()[i][1]
	}
	return call
}

// Syscall returns the name that gtr and strace have for a system call, given the name of its tracepoint after sys_enter_.
func Syscall(entryPoint string) string {
	if i := slices.IndexFunc(renamedCalls(), func(names [2]string) bool { return names[1] == entryPoint }); i >= 0 {
		return renamedCalls()[i][0]
	}
	return entryPoint
}

// Name returns what bpftrace's probe builtin shows at one of the sites that the probe matches. For a probe that has
// no sites, such as begin, site is ignored.
func (p Probe) Name(site string) string {
	kind, rest, _ := strings.Cut(site, ":")
	switch {
	case p.Label != "":
		return p.Label
	case kind == "syscall":
		return "tracepoint:syscalls:sys_enter_" + entryPoint(rest)
	case kind == "sysret":
		return "tracepoint:syscalls:sys_exit_" + entryPoint(rest)
	}
	switch p.Kind {
	case "tracepoint", "usdt", "iter":
		return site
	case "kprobe", "kretprobe", "fentry", "fexit", "rawtracepoint":
		module, function, inModule := strings.Cut(rest, ":")
		if !inModule {
			module, function = "vmlinux", rest
		}
		if IsWild(p.Func) {
			p.Func = function
		}
		if IsWild(p.Target) || p.Target == "" && p.Kind[0] != 'k' {
			p.Target = module
		}
	case "uprobe", "uretprobe":
		file, function, _ := strings.Cut(rest, ":")
		if p.Target = file; IsWild(p.Func) {
			p.Func = function
		}
	}
	place := cmp.Or(p.Func, number(p.Offset))
	if p.Func != "" && p.Offset != 0 {
		place += "+" + number(p.Offset)
	}
	return join(p.Kind, p.Target, p.Namespace, place, number(p.Count), p.Mode)
}
