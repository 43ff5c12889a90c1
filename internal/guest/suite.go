package guest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"gtr/internal/command"
	"gtr/internal/need"
)

// A Suite is the tests of one package, to run in a guest.
type Suite struct {
	Package string   // an import path, or a folder
	Flags   []string // for the test binary, such as "-test.run=Kprobe"
}

// suiteEnd starts the line that the guest prints after each suite's output. The line gives the suite's exit status.
const suiteEnd = "--- guest: status of "

// RunSuites builds the suites' test binaries and runs them in one boot, each in
// a folder with its testdata. The status is 1 if any fails.
func (m Machine) RunSuites(ctx context.Context, suites ...Suite) (status int, err error) {
	work, err := os.MkdirTemp("", "gtr-suites-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(work) }()

	files := map[string]string{}
	maps.Copy(files, m.Files)
	script := "failed=0\n"
	for i, suite := range suites {
		listed, err := command.Output(exec.CommandContext(ctx, "go", "list", "-f", "{{.ImportPath}} {{.Dir}}", suite.Package))
		if err != nil {
			return 0, err
		}
		importPath, source, _ := strings.Cut(strings.TrimSpace(listed), " ")
		binary := filepath.Join(work, fmt.Sprint(i))
		if err := goBuild(ctx, m.Kernel.Arch, "test", "-c", "-vet=off", "-ldflags=-w", "-o", binary, suite.Package); err != nil {
			return 0, err
		}
		dir, name := path.Join("/src", importPath), path.Base(importPath)+".test"
		files[path.Join(dir, name)] = binary
		if testdata := filepath.Join(source, "testdata"); exists(testdata) {
			files[path.Join(dir, "testdata")] = testdata
		}
		script += fmt.Sprintf("cd %s && ./%s %s 2>&1; s=$?; echo \"%s%s: $s\"; [ $s = 0 ] || failed=1\n",
			dir, name, quoteAll(suite.Flags), suiteEnd, importPath)
	}
	m.Files = files
	return m.Run(ctx, script+"exit $failed")
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func quoteAll(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(quoted, " ")
}

// Require fetches the guest, and skips or fails the test if that is not possible. It also calls NoteSources,
// because the guest's programs are built from sources that go test does not know about.
func (k Kernel) Require(t testing.TB) {
	t.Helper()
	if Current() != "" {
		t.Skip("already in a guest")
	}
	if err := k.Fetch(); err != nil {
		need.Missing(t, "guest %s: %v", k.Name, err)
	}
	NoteSources(t)
}

// NoteSources makes go test discard its cached result of this test whenever any file in the tree changes.
func NoteSources(t testing.TB) {
	t.Helper()
	root, err := command.Output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		t.Fatal(err)
	}
	// When a test opens a folder, go test records the size and modification time of each file in it.
	_ = filepath.WalkDir(strings.TrimSpace(root), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		if opened, err := os.Open(dir); err == nil {
			_ = opened.Close()
		}
		return nil
	})
}
