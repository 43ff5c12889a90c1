package diag_test

import (
	"strings"
	"testing"

	"gtr/dsl/diag"
)

func TestErrorReport(t *testing.T) {
	file := diag.NewFile("a.lua", "local x\n\tf('é', wrong,\n  2)")
	span := func(text string) diag.Span {
		start := strings.Index(file.Text, text)
		return diag.Span{File: file, Start: start, End: start + len(text)}
	}
	end := diag.Span{File: file, Start: len(file.Text), End: len(file.Text)}
	for err, want := range map[error]string{
		diag.Errorf(span("wrong"), "no %s", "good").WithNote(span("x"), "see").WithHint("fix it"): "a.lua:2:9: no good\n" +
			"  \tf('é', wrong,\n  \t       ^~~~~\na.lua:1:7: note: see\nhint: fix it",
		diag.Errorf(span("x").To(span("2")), "long"):            "a.lua:1:7: long\n  local x\n        ^",
		diag.Errorf(end, "at the end"):                          "a.lua:3:5: at the end\n    2)\n      ^",
		diag.Errorf(diag.Span{}, "nowhere"):                     "nowhere",
		&diag.MachineError{Problem: "no BTF", Remedy: "get it"}: "no BTF\nhint: get it",
		&diag.InternalError{Problem: "oops", Dump: "secret"}:    "internal error: oops\nThis is a bug in gtr, not in your script.",
	} {
		if got := err.Error(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestDidYouMean(t *testing.T) {
	names := []string{"open", "openat", "openat2", "close", "read", "read", "x", "sched_process_exec"}
	for name, want := range map[string]string{
		"opne": "did you mean open?", "OPENAT": "did you mean openat, openat2 or open?", "raed": "did you mean read?",
		"process": "did you mean sched_process_exec?", "y": "", "mmap": "", "close": "",
	} {
		if got := diag.DidYouMean(name, names); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestTheCaretStandsUnderItsText(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for line, want := range map[string]string{
		`f("日本", wrong)`:          "  f(\"日本\", wrong)\n            ^~~~~",
		"f('e\u0301🙂', wrong)":    "  f('e\u0301🙂', wrong)\n           ^~~~~",
		"f('\x1b[2J\xe9', wrong)": "  f('�[2J�', wrong)\n             ^~~~~",
		long + "wrong" + long:     "  ..." + long[:200] + "wrong" + long[:194] + "...\n" + strings.Repeat(" ", 105) + "^~~~~",
	} {
		start := strings.Index(line, "wrong")
		if got := (diag.Span{File: diag.NewFile("a.lua", line), Start: start, End: start + len("wrong")}).Excerpt(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
