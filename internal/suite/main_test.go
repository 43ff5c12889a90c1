package main

import (
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	for _, c := range []struct {
		args   string
		passes bool
		has    string
		end    string
	}{
		{"./testdata/sample -run Passes|Skips", true, "ok  \tgtr/internal/suite/testdata/sample", `
Skipped:
    4  needs root
       sample TestSkips/a, sample TestSkips/b, sample TestSkips/c and 1 more
    1  needs gcc on PATH
       sample TestSkips/e

1 passed, 0 failed, 5 skipped
`},
		{"./testdata/sample -run Passes|Fails", false, "the wrong number", "Failed:\n       sample TestFails/inner\n\n1 passed, 1 failed, 0 skipped\n"},
		{"./testdata/sample -run Crashes", false, "last words", "Failed:\n       sample TestCrashes\n\n0 passed, 1 failed, 0 skipped\n"},
		{"./testdata/broken", false, "undefined: undeclared", "Failed:\n       broken\n\n0 passed, 1 failed, 0 skipped\n"},
	} {
		var out strings.Builder
		passed, err := run(strings.Fields(c.args), &out)
		text := out.String()
		if err != nil || passed != c.passes || !strings.Contains(text, c.has) || !strings.HasSuffix(text, c.end) || strings.Contains(text, "chatter") {
			t.Errorf("%s: passed is %v, the error %v, and the report:\n%s", c.args, passed, err, text)
		}
	}
}
