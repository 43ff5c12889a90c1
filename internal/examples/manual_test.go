package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

func manual(t *testing.T) []Page {
	pages, err := Pages(root)
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// anchors returns the link anchors that GitHub makes from a page's headings.
func anchors(p Page) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(p.Prose(), -1) {
		name := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestLinksHold(t *testing.T) {
	changelog, err := Read(filepath.Join(root, "CHANGELOG.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range append(manual(t), changelog) {
		prose := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(page.Prose(), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose, -1) {
			target := page.Path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page.Path), link[1])
			}
			text, err := os.ReadFile(target)
			if err != nil {
				t.Errorf("%s: %v", page.Name(), err)
			} else if link[2] != "" && !slices.Contains(anchors(Page{Text: string(text)}), link[2]) {
				t.Errorf("%s: %s has no heading #%s", page.Name(), filepath.Base(target), link[2])
			}
		}
	}
}

func TestTheREADMELinksEveryPage(t *testing.T) {
	pages := manual(t)
	readme := pages[len(pages)-1]
	for _, page := range pages[:len(pages)-1] {
		if !strings.Contains(readme.Text, "](docs/"+page.Name()+".md)") {
			t.Errorf("the README does not link %s", page.Name())
		}
	}
}

// The test recognises a path in the manual by its first element, which must be one of the tree's top folders.
func TestPathsExist(t *testing.T) {
	paths := regexp.MustCompile("(?:[` ]|\\./)((?:cmd|compiler|docs|dsl|internal|packaging|runtime|scripts|\\.ci)/[\\w./*-]*\\w)([` \n]|$)")
	for _, page := range manual(t) {
		for _, found := range paths.FindAllStringSubmatch(page.Text, -1) {
			if matches, _ := filepath.Glob(filepath.Join(root, strings.ReplaceAll(found[1], "NAME", "*"))); matches == nil {
				t.Errorf("%s names %s, which is not there", page.Name(), found[1])
			}
		}
	}
}

func TestCIEndsWithTheREADMEsTestCommand(t *testing.T) {
	ci, err := os.ReadFile(filepath.Join(root, ".ci/run"))
	if err != nil {
		t.Fatal(err)
	}
	pages := manual(t)
	blocks := pages[len(pages)-1].Blocks()
	i := slices.IndexFunc(blocks, Block.StartsTests)
	if i < 0 || !strings.HasSuffix(string(ci), "\n"+strings.TrimSpace(blocks[i].Code)+" \"$@\"\n") {
		t.Error(".ci/run does not end with the README's test command")
	}
}

func TestTheFlameGraphIsSmallAndHasNoPaths(t *testing.T) {
	svg, err := os.ReadFile(filepath.Join(root, "docs/flame.svg"))
	if err != nil || len(svg) > 50_000 || !strings.Contains(string(svg), "main.handle") {
		t.Fatalf("%d bytes, which should show the demo; %v", len(svg), err)
	}
	if path := regexp.MustCompile(`[\s">(]/\w+/\S*`).Find(svg); path != nil {
		t.Errorf("it has %s", path)
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	page, err := Read(filepath.Join(root, "docs/troubleshooting.md"))
	_, table, _ := strings.Cut(page.Text, "| gtr says |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := regexp.MustCompile("(?m)(?:^\\||\\B,) `([^`]*)`").FindAllStringSubmatch(table, -1)
	if len(rows) == 0 {
		t.Fatalf("there is no table; %v", err)
	}
	var source strings.Builder
	for _, pattern := range []string{"*/*/*.go", "compiler/internal/*/*.go", "runtime/*/*/*.go"} {
		files, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, file := range files {
			if text, err := os.ReadFile(file); err == nil && !strings.HasSuffix(file, "_test.go") {
				source.Write(text)
			}
		}
	}
	for _, row := range rows {
		if !strings.Contains(source.String(), row[1]) {
			t.Errorf("gtr never says %q", row[1])
		}
	}
}
