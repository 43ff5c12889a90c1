// Package examples reads the manual's pages, for the tests that run what they show.
//
// The words after a fence's language say how its block is tested:
//
//	lua            runs, tracing a workload. A text block after it is its exact output
//	lua error      fails. The text block has parts of the error
//	lua fragment   parses; another test or block runs it
//	sh             each command succeeds
//	console        likewise, and "$ COMMAND" is followed by output of the same shape
//	console exact  with the same numbers too
//	console fails  each command fails
//	sh install     is run by the test of packaging
//
// and for any language:
//
//	guest          runs only in a guest
//	needs=A,B      takes those programs
//	file=NAME      is saved under that name, for the page's commands
//
// The commands that start tests or benchmarks are not run, but their paths must exist.
//
// The package imports only the standard library.
package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Page is a Markdown file.
type Page struct {
	Path, Text string
}

// Pages reads docs/ of the tree at root, and last the README.
func Pages(root string) (pages []Page, err error) {
	paths, _ := filepath.Glob(filepath.Join(root, "docs/*.md"))
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		page, err := Read(path)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
	}
	return pages, nil
}

// Read reads one page.
func Read(path string) (Page, error) {
	text, err := os.ReadFile(path)
	return Page{path, string(text)}, err
}

// Name is the page's file name, without its ending.
func (p Page) Name() string { return strings.TrimSuffix(filepath.Base(p.Path), ".md") }

// A Block is fenced code.
type Block struct {
	Name     string // the page's name and the block's line number
	Language string
	Words    []string
	Code     string
	Output   *string // the text block that follows a lua block
}

func fences() *regexp.Regexp { return regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$") }

// Blocks returns the page's code, in order.
func (p Page) Blocks() (blocks []Block) {
	end := 0
	for _, at := range fences().FindAllStringSubmatchIndex(p.Text, -1) {
		language, words, _ := strings.Cut(p.Text[at[2]:at[3]], " ")
		code, between := p.Text[at[4]:at[5]], strings.TrimSpace(p.Text[end:at[0]])
		end = at[1]
		follows := between == "" || strings.HasSuffix(between, "prints:") && !strings.Contains(between, "\n")
		if last := len(blocks) - 1; language == "text" && last >= 0 && blocks[last].Language == "lua" && follows {
			blocks[last].Output = &code
			continue
		}
		name := fmt.Sprintf("%s-%d", p.Name(), strings.Count(p.Text[:at[0]], "\n")+1)
		blocks = append(blocks, Block{Name: name, Language: language, Words: strings.Fields(words), Code: code})
	}
	return blocks
}

// Prose returns the page without its blocks.
func (p Page) Prose() string { return fences().ReplaceAllString(p.Text, "") }

// Is reports whether the fence has a word.
func (b Block) Is(word string) bool { return slices.Contains(b.Words, word) }

// Setting returns what follows "name=" on the fence, or "".
func (b Block) Setting(name string) string {
	for _, word := range b.Words {
		if value, found := strings.CutPrefix(word, name+"="); found {
			return value
		}
	}
	return ""
}

// Needs returns the programs that the block requires.
func (b Block) Needs() []string {
	return strings.Fields(strings.ReplaceAll(b.Setting("needs"), ",", " "))
}

// IsShell reports whether the block has commands.
func (b Block) IsShell() bool { return b.Language == "sh" || b.Language == "console" }

// StartsTests reports whether the block runs gtr's own tests or benchmarks.
func (b Block) StartsTests() bool {
	return b.IsShell() && regexp.MustCompile(`go test |go run \./internal/|\.ci/run`).MatchString(b.Code)
}

// Check fails if no test handles the block's language, or one of the words on its fence.
func (b Block) Check() error {
	known, found := map[string][]string{
		"lua":     {"guest", "error", "fragment"},
		"sh":      {"guest", "install"},
		"console": {"guest", "install", "exact", "fails"},
		"text":    nil,
	}[b.Language]
	if !found && b.Setting("file") == "" {
		return fmt.Errorf("%s: nothing tests a block of the language %q", b.Name, b.Language)
	}
	for _, word := range b.Words {
		if !slices.Contains(known, word) && !strings.HasPrefix(word, "file=") && !strings.HasPrefix(word, "needs=") {
			return fmt.Errorf("%s: a %s block cannot be %q", b.Name, b.Language, word)
		}
	}
	return nil
}
