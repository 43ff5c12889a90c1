// Package layout tests the rules on which packages may import which. It parses the product's Go files, and compares
// their imports with the table in layers.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gtr/compiler/builtin"
)

const root = "../.."

// layers lists the product's packages. A package may import those in its own row and in the rows above. A name that
// ends in a slash stands for all the packages below that folder.
func layers() [][]string {
	return [][]string{
		{"dsl/"},
		{"compiler/types"},
		{"compiler/target"},
		{"compiler/cdef"},
		{"compiler/builtin", "compiler/builtin/"},
		{"compiler/capture"},
		{"compiler/object"},
		{"compiler/internal/sema"},
		{"compiler/internal/ssa", "compiler/internal/ssa/"},
		{"compiler/internal/lower"},
		{"compiler/internal/dispatch"},
		{"compiler/internal/bpf"},
		{"compiler"},
		{"runtime/internal/", "runtime/cli/option", "runtime/cli/output", "runtime/cli/terminal"},
		{"runtime/binary/"},
		{"runtime/linux/"},
		{"runtime/bpf/"},
		{"runtime/site", "runtime/site/"},
		{"runtime/stack/"},
		{"runtime/value", "runtime/value/"},
		{"runtime/sink", "runtime/sink/"},
		{"runtime/session", "runtime/session/"},
		{"runtime/lua/"},
		{"runtime/cli/host"},
		{"runtime/cli/repl"},
		{"scripts"},
		{"cmd/gtr"},
	}
}

func isIn(pkg string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return pkg == name || strings.HasSuffix(name, "/") && strings.HasPrefix(pkg, name)
	})
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers(), func(row []string) bool { return isIn(pkg, row...) })
}

// whyForbidden says why a package of the product may not import another, or returns "" if it may.
func whyForbidden(pkg, imported string) string {
	own, isOwn := strings.CutPrefix(imported, "gtr/")
	switch {
	case isOwn && isIn(own, "internal/"):
		return "that is test support"
	case isOwn && layerOf(own) > layerOf(pkg):
		return "that is in a later layer"
	case imported == "C":
		return "gtr builds without cgo"
	case isIn(imported, "github.com/yuin/gopher-lua", "github.com/yuin/gopher-lua/") && !isIn(pkg, "runtime/lua/vm", "runtime/lua/vm/", "runtime/lua/api", "internal/bench/hostlua"):
		return "only runtime/lua/vm and runtime/lua/api know the Lua runtime"
	case isIn(pkg, "dsl/", "compiler", "compiler/") && reachesSystem(imported):
		return "the language and the compiler make no system calls"
	}
	return ""
}

func reachesSystem(imported string) bool {
	const ebpf = "github.com/cilium/ebpf"
	return isIn(imported, "os", "os/", "syscall", "net", "net/", "time", "log", "golang.org/x/sys/", ebpf, ebpf+"/") &&
		!isIn(imported, "net/netip", ebpf+"/asm", ebpf+"/btf")
}

// eachFile visits the product's Go files.
func eachFile(t *testing.T, visit func(name string, file *ast.File)) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		// In a worktree .git is a file, and skipping a file would skip the rest of its folder.
		case entry.IsDir() && (isIn(name, "internal", "packaging", "docs", ".git") || entry.Name() == "testdata" || strings.HasSuffix(name, "test")):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.SkipObjectResolution)
		if err == nil {
			visit(name, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImports(t *testing.T) {
	eachFile(t, func(name string, file *ast.File) {
		pkg := path.Dir(name)
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", name)
			return
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := whyForbidden(pkg, imported); why != "" {
				t.Errorf("%s imports %s: %s", name, imported, why)
			}
		}
	})
}

// Of the packages that the compiler may import, only btf can read the machine.
func TestCompilerLoadsNoTypes(t *testing.T) {
	eachFile(t, func(name string, file *ast.File) {
		if !isIn(name, "dsl/", "compiler/") {
			return
		}
		for node := range ast.Preorder(file) {
			if selector, is := node.(*ast.SelectorExpr); is {
				pkg, _ := selector.X.(*ast.Ident)
				if used := selector.Sel.Name; pkg != nil && pkg.Name == "btf" && (strings.HasPrefix(used, "Load") || strings.Contains(used, "Handle") || strings.Contains(used, "Cache")) {
					t.Errorf("%s uses btf.%s, which makes system calls", name, used)
				}
			}
		}
	})
}

func TestForbiddenImports(t *testing.T) {
	for _, pair := range [][2]string{
		{"dsl/syntax", "gtr/compiler/types"}, {"runtime/linux/kernel", "gtr/runtime/session"}, {"cmd/gtr", "gtr/internal/need"},
		{"compiler", "os"}, {"compiler/internal/bpf", "github.com/cilium/ebpf"}, {"runtime/session", "github.com/yuin/gopher-lua"},
	} {
		if whyForbidden(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestLuacheckKnowsTheBuiltins(t *testing.T) {
	config, err := os.ReadFile(filepath.Join(root, ".luacheckrc"))
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range builtin.All() {
		global, _, _ := strings.Cut(b.Name, ".")
		if !b.Standard && global != "print" && !strings.Contains(string(config), strconv.Quote(global)) {
			t.Errorf(".luacheckrc lacks %s", global)
		}
	}
}
