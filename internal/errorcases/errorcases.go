// Package errorcases runs data files of small scripts that must be refused.
//
// A file is split into cases by lines of "---". The line at which a case's
// error must point ends in a comment "--! REGEXP", which must match the
// message, a newline and the hint ("." matches that newline too). A case with
// no such comment must be accepted.
package errorcases

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gtr/dsl/diag"
)

// A Case is one script.
type Case struct {
	// File is the script without its expectation, on the lines that it has in the data file.
	File *diag.File
	// Want is nil if the script must be accepted.
	Want *regexp.Regexp
	// Line is where the error must point, or else where the case starts.
	Line int
}

// Run calls check on each case in the files that match glob, as a subtest.
func Run(t *testing.T, glob string, check func(t *testing.T, file *diag.File) error) {
	t.Helper()
	for _, c := range Read(t, glob) {
		t.Run(fmt.Sprintf("%s:%d", filepath.Base(c.File.Name), c.Line), func(t *testing.T) {
			if err := c.Judge(check(t, c.File)); err != nil {
				t.Error(err)
			}
		})
	}
}

// Read returns the cases in the files that match glob.
func Read(t testing.TB, glob string) []Case {
	t.Helper()
	paths, err := filepath.Glob(glob)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files match %s", glob)
	}
	var cases []Case
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		linesBefore := 0
		for text := range strings.SplitSeq(string(data), "\n---\n") {
			c, err := parse(path, linesBefore, text)
			if err != nil {
				t.Fatalf("%s:%d: %v", path, c.Line, err)
			}
			cases = append(cases, c)
			linesBefore += strings.Count(text, "\n") + 2
		}
	}
	return cases
}

func parse(path string, linesBefore int, text string) (Case, error) {
	c := Case{Line: linesBefore + 1}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		code, pattern, found := strings.Cut(line, "--!")
		if !found {
			continue
		}
		if c.Want != nil {
			return c, errors.New("a case has one expectation at most")
		}
		lines[i], c.Line = strings.TrimRight(code, " "), linesBefore+i+1
		var err error
		if c.Want, err = regexp.Compile("(?s)" + strings.TrimSpace(pattern)); err != nil {
			return c, err
		}
	}
	c.File = diag.NewFile(path, strings.Repeat("\n", linesBefore)+strings.Join(lines, "\n")+"\n")
	return c, nil
}

// Judge says how got differs from what the case expects, or returns nil.
func (c Case) Judge(got error) error {
	if c.Want == nil {
		return got
	}
	problem, ok := errors.AsType[*diag.Error](got)
	switch {
	case !ok:
		return fmt.Errorf("want a script error that matches `%s`, got: %s", c.Want, fmt.Sprint(got))
	case problem.At.File != c.File || problem.At.Line() != c.Line:
		return fmt.Errorf("want an error on line %d, got:\n%w", c.Line, got)
	case !c.Want.MatchString(problem.Message + "\n" + problem.Hint):
		return fmt.Errorf("want a match for `%s`, got:\n%w", c.Want, got)
	}
	return nil
}
