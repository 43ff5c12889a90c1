package sema

import (
	"fmt"
	"strconv"
	"strings"
)

// bpftraceHint returns a hint with gtr's equivalent of one of bpftrace's builtins, or "".
func bpftraceHint(name string) string {
	if digits, ok := strings.CutPrefix(name, "arg"); ok {
		if n, err := strconv.Atoi(digits); err == nil {
			return fmt.Sprintf("bpftrace's %s is args[%d], or by name as in args.fd", name, n+1)
		}
	}
	ours := map[string]string{
		"retval":   "ret, the second parameter of a function at a return",
		"nsecs":    "now()",
		"elapsed":  "now() - start, with local start = now() outside the probe",
		"curtask":  "task()",
		"rand":     "random()",
		"username": "uid()",
		"lhist":    "hist{min = 0, max = 100, step = 10}, made outside the probe",
		"delete":   "m[k] = nil",
		"zero":     "clear(a), in host code",
		"ntop":     "ip(x)",
		"join":     "argv(p)",
		"strncmp":  "s:startswith(text), or ==",
		"strftime": "os.date(format, walltime(e.time) // 1), in host code",
		"time":     "the flag -T, or os.date in host code",
		"system":   "os.execute, in an event's handler",
		"bswap":    "ntohs(x) or ntohl(x)",
		"uptr":     "not needed: cast(type, x) reads either memory",
		"kptr":     "not needed: cast(type, x) reads either memory",
		"NULL":     "nil",
	}[name]
	if ours == "" {
		return ""
	}
	return fmt.Sprintf("bpftrace's %s is %s", name, ours)
}
