package examples

import (
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	for _, c := range []struct{ fence, code, problem string }{
		{"sh", "# it's fine\nx='a\nb'   # it's two lines\nsudo test \\\n -n \"$x\"\nsleep 600 &\n", ""},
		{"sh", "false\ntrue\n", "the status is 1"},
		{"sh", "exit\n", "it did not end"},
		{"console fails", "$ true\n", "the status is 0"},
		{"console", "$ echo 'took 2.5ms |##  |'\ntook   30us  |####|\n", ""},
		{"console", "$ echo 1 read\n1 write\n", `no line like "N write"`},
		{"console", "$ echo a; echo b\na\n", `the page has no line like "b"`},
		{"console", "$ echo a; echo b\na\n...\n", ""},
		{"console exact", "$ echo process 1: 5\nprocess 2: 5\n", ""},
		{"console exact", "$ echo 5\n6\n", `no line like "6"`},
		{"console exact", "$ echo 5; echo 5\n5\n", "2 lines, not 1"},
	} {
		b := Page{"page.md", "```" + c.fence + "\n" + c.code + "```\n"}.Blocks()[0]
		err := Shell{Dir: t.TempDir()}.Run(t.Context(), b)
		if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s\n%sgives %v, not %q", c.fence, c.code, err, c.problem)
		}
	}
}

func TestBlocksThatNothingTests(t *testing.T) {
	for _, fence := range []string{"", "yaml", "sh fragment", "lua gest"} {
		if (Page{"page.md", "```" + fence + "\ncode\n```\n"}).Blocks()[0].Check() == nil {
			t.Errorf("%q passes", fence)
		}
	}
}
