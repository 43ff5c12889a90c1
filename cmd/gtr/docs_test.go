package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/internal/guest"
)

// An example is a lua block of the manual. The word after "lua" on its fence says
// how it is tested:
//
//	(none)    it runs, tracing exampleWorkload
//	guest     the same, but only in a guest
//	check     it compiles
//	error     it fails
//	fragment  it parses
//
// A text block that follows it is its exact output, or a part of its error.
type example struct {
	name, mode, code string
	output           *string
}

const exampleWorkload = "workload calls=100 open=/no/such/file"

func examplesIn(name, page string) (examples []example) {
	blocks := regexp.MustCompile("(?ms)^```lua ?(\\w*)\n(.*?)^```\n(?:\n*(?:[^\n]*prints:\n+)?```text\n(.*?)^```\n)?")
	for _, at := range blocks.FindAllStringSubmatchIndex(page, -1) {
		e := example{
			name: fmt.Sprintf("%s-%d", strings.TrimSuffix(name, ".md"), strings.Count(page[:at[0]], "\n")+1),
			mode: page[at[2]:at[3]],
			code: page[at[4]:at[5]],
		}
		if at[6] >= 0 {
			e.output = new(page[at[6]:at[7]])
		}
		examples = append(examples, e)
	}
	return examples
}

func (e example) testscript() (string, bool) {
	run := "gtr run example.lua -- " + exampleWorkload + "\n"
	steps, known := map[string]string{
		"":      "need root\n" + run,
		"guest": "need guest\n" + run,
		"check": "need root\ngtr check example.lua\n",
		"error": "need root\nstatus 1 " + run,
	}[e.mode]
	files := "-- example.lua --\n" + e.code
	switch {
	case e.output == nil:
	case e.mode == "error":
		for line := range strings.Lines(*e.output) {
			steps += "stderr '" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "'", "''") + "'\n"
		}
	default:
		steps, files = steps+"cmp stdout want\n", files+"-- want --\n"+*e.output
	}
	return steps + files, known
}

func TestDocs(t *testing.T) {
	root := "../.."
	pages, _ := filepath.Glob(filepath.Join(root, "docs/*.md"))
	if len(pages) == 0 && guest.Current() != "" {
		t.Skip("this guest was not given the manual")
	}
	folder := t.TempDir()
	var files []string
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Error(err)
		}
		for _, e := range examplesIn(filepath.Base(page), string(text)) {
			script, known := e.testscript()
			switch {
			case e.mode == "fragment":
				_, err = resolve.File(diag.NewFile(e.name, e.code))
			case !known:
				err = fmt.Errorf("%s: unknown kind of example %q", e.name, e.mode)
			case !testing.Short() || e.mode == "guest":
				files = append(files, filepath.Join(folder, e.name+".txtar"))
				err = os.WriteFile(files[len(files)-1], []byte(script), 0o644)
			}
			if err != nil {
				t.Error(err)
			}
		}
	}
	runFiles(t, files)
}
