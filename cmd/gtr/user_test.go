package main

// The scripts in testdata/user trace programs that are built from testdata/user/src:
//
//	build OUT SOURCE... FLAG...   compiles C, C++, Go or Rust
//
// Each script gets its own copy, since a uprobe traps every user of a file. Those
// with the line "# guests" also run there, on static programs built beforehand.

import (
	"crypto/sha256"
	testflag "flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gtr/internal/guest"
	"gtr/internal/need"
)

const (
	userFolder = "testdata/user"
	// prebuilt is where a guest has the programs.
	prebuilt = "/programs"
)

var otherGo = testflag.String("go", "go", "the go `command` that builds the traced programs in Go")

// A recipe is the words of a build command after OUT.
type recipe []string

func (r recipe) name() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(r, " "))))[:16]
}

// command returns the command that builds the recipe. If arch is given, the program is built for that GOARCH and
// linked statically.
func (r recipe) command(out, arch string) *exec.Cmd {
	var cmd *exec.Cmd
	switch extension := filepath.Ext(r[0]); {
	case extension == ".go":
		cmd = exec.Command(*otherGo, slices.Concat([]string{"build", "-o", out}, r[1:], r[:1])...)
		cmd.Env = append(os.Environ(), "GOARCH="+arch)
	case extension == ".rs":
		cmd = exec.Command("rustc", append([]string{"-o", out}, r...)...)
	case extension == ".cc":
		cmd = exec.Command("g++", append([]string{"-o", out}, r...)...)
	case arch == "":
		cmd = exec.Command("gcc", append([]string{"-o", out}, r...)...)
	default:
		compiler := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch] + "-linux-gnu-gcc"
		linking := "-static-pie"
		if slices.Contains(r, "-no-pie") {
			linking = "-static"
		}
		// The cross compiler needs the host's <sys/sdt.h>. With -idirafter, its own headers still come first.
		headers, _ := filepath.Glob("/usr/include/*/sys/sdt.h")
		cmd = exec.Command(compiler, append([]string{"-o", out, linking}, r...)...)
		for _, header := range headers {
			cmd.Args = append(cmd.Args, "-idirafter", filepath.Dir(filepath.Dir(header)))
		}
	}
	cmd.Dir = filepath.Join(userFolder, "src")
	return cmd
}

func (r recipe) build(t testing.TB, folder, arch string) error {
	cmd := r.command(filepath.Join(folder, r.name()), arch)
	need.Tool(t, cmd.Args[0])
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}
	return nil
}

// A buildCache builds each recipe only once.
type buildCache struct {
	folder string
	builds sync.Map
}

func (w *buildCache) buildCommand(ts *testscript.TestScript, args []string) {
	t, r := ts.Value(testKey{}).(testing.TB), recipe(args[1:])
	folder := prebuilt
	if guest.Current() == "" {
		need.Tool(t, r.command("", "").Args[0])
		once, _ := w.builds.LoadOrStore(r.name(), sync.OnceValue(func() error { return r.build(t, w.folder, "") }))
		ts.Check(once.(func() error)())
		folder = w.folder
	}
	_ = os.Remove(ts.MkAbs(args[0]))
	// Copy in another process. If this one had the program open for writing while a parallel test forked, the child
	// would inherit the descriptor, and running the program would fail with ETXTBSY.
	ts.Check(ts.Exec("cp", filepath.Join(folder, r.name()), args[0]))
}

func userScripts(t *testing.T, forGuests bool) (files []string, recipes []recipe) {
	all, _ := filepath.Glob(filepath.Join(userFolder, "*.txtar"))
	for _, file := range all {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if forGuests && !strings.Contains(string(text), "# guests\n") {
			continue
		}
		files = append(files, file)
		inGuests, _, _ := strings.Cut(string(text), "\n[guest] stop\n")
		for _, line := range regexp.MustCompile(`(?m)^build \S+ (.*)$`).FindAllStringSubmatch(inGuests, -1) {
			recipes = append(recipes, strings.Fields(line[1]))
		}
	}
	return files, recipes
}

func TestUser(t *testing.T) {
	need.Root(t)
	inGuest := guest.Current() != ""
	if _, err := os.Stat(prebuilt); inGuest && err != nil {
		t.Skip("this guest was not given the programs")
	}
	files, _ := userScripts(t, inGuest)
	w := &buildCache{folder: t.TempDir()}
	testscript.Run(t, testscript.Params{
		Files:    files,
		Deadline: deadline(),
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			sources, err := filepath.Abs(filepath.Join(userFolder, "src"))
			env.Setenv("SOURCES", sources)
			return err
		},
		Condition: func(condition string) (bool, error) { return condition == "guest" && inGuest, nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"build":  withoutNegation(2, w.buildCommand),
			"need":   withoutNegation(1, needCommand),
			"status": withoutNegation(2, statusCommand),
			"await":  withoutNegation(1, awaitCommand),
			"signal": withoutNegation(1, signalCommand),
		},
	})
}

// TestUserInGuests covers arm64, and Linux 6.1, which has no multi-uprobe links.
func TestUserInGuests(t *testing.T) {
	if testing.Short() || guest.Current() != "" || runtime.GOARCH != "amd64" {
		t.Skip("needs a host that can build for both guests, and no -short")
	}
	names := []string{"arm64"}
	if *everywhere {
		names = append(names, "6.1", "newest")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, err := guest.Named(name)
			if err != nil {
				t.Fatal(err)
			}
			k.Require(t)
			folder := t.TempDir()
			_, recipes := userScripts(t, true)
			for _, r := range recipes {
				if _, err := os.Stat(filepath.Join(folder, r.name())); err == nil {
					continue
				}
				if err := r.build(t, folder, k.Arch); err != nil {
					t.Fatal(err)
				}
			}
			m := guest.Machine{Kernel: k, Files: map[string]string{prebuilt: folder}, Timeout: 2 * timeLimit}
			m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestUser$"}})
		})
	}
}
