package syntax

import (
	"regexp"
	"strings"

	"gtr/dsl/diag"
)

// RefuseBpftrace returns an error if a file starts like a bpftrace program. This cannot be left to
// the parser, since some such programs happen to be valid Lua: kprobe:f { ... } is a method call.
func RefuseBpftrace(file *diag.File) error {
	const kinds = "tracepoint rawtracepoint kprobe kretprobe kfunc kretfunc fentry fexit uprobe uretprobe usdt " +
		"profile interval software hardware watchpoint syscall sysret kernel BEGIN END"
	rest := strings.TrimSpace(file.Text)
	for strings.HasPrefix(rest, "#") || strings.HasPrefix(rest, "//") {
		_, rest, _ = strings.Cut(rest, "\n")
		rest = strings.TrimSpace(rest)
	}
	if end := strings.IndexAny(rest, ": \n{"); end <= 0 || !strings.Contains(" "+kinds+" ", " "+rest[:end]+" ") {
		return nil
	}
	clause := regexp.MustCompile(`^(BEGIN|END|\w+:[^\s,{(]+)\s*[{/,]`).FindStringSubmatch(rest)
	if clause == nil {
		return nil
	}
	start := strings.LastIndex(file.Text, rest)
	return diag.Errorf(diag.Span{File: file, Start: start, End: start + len(clause[1])}, "this is how bpftrace writes a probe, and this script is read as Lua").
		WithHint("gtr run --bt runs it as it is, and gtr convert shows it in Lua")
}
