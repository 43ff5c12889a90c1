package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gtr/internal/conda"
	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/runtime/binary/locate"
	"gtr/runtime/stack/language/python"
)

const debianPython = "/usr/bin/python3"

func needPython(t *testing.T) {
	t.Helper()
	if testing.Short() || guest.Current() != "" {
		t.Skip("needs this machine's Python, and no -short")
	}
	need.Root(t)
	need.Tool(t, debianPython)
}

// TestPython runs the scripts in testdata/python/each with each version, and those in once with Debian's. They find
// the interpreter at $PYTHON, and the files that they share at $S.
func TestPython(t *testing.T) {
	needPython(t)
	t.Run("once", func(t *testing.T) { runPythonScripts(t, "once", debianPython) })
	// Together with Debian's, the default versions cover each way in which CPython links its frames.
	for version, byDefault := range map[string]bool{"debian": true, "3.10": true, "3.11": false, "3.12": true, "3.13": false, "3.14": false, "3.15": true} {
		t.Run(version, func(t *testing.T) {
			if !byDefault && !*everywhere {
				t.Skip("needs -all")
			}
			interpreter := debianPython
			if version != "debian" {
				interpreter = filepath.Join(conda.Install(t, "python="+version), "bin/python3")
			}
			t.Run("layout", func(t *testing.T) { checkPythonLayout(t, interpreter) })
			runPythonScripts(t, "each", interpreter)
		})
	}
}

func runPythonScripts(t *testing.T, folder, interpreter string) {
	shared, _ := filepath.Abs("testdata/python")
	files, _ := filepath.Glob(filepath.Join(shared, folder, "*.txtar"))
	params := scriptParams(files)
	usual := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "S="+shared, "PYTHON="+interpreter, "PYTHONPATH="+shared, "PYTHONPYCACHEPREFIX="+filepath.Join(env.WorkDir, "cache"))
		return usual(env)
	}
	testscript.Run(t, params)
}

// checkPythonLayout compares the walker's settings with what gcc makes of the interpreter's headers.
func checkPythonLayout(t *testing.T, interpreter string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	headers, err := exec.Command(interpreter, "-c", `import sysconfig; print(sysconfig.get_path("include"), end="")`).Output()
	must(err)
	if _, err := os.Stat(filepath.Join(string(headers), "internal")); err != nil {
		need.Missing(t, "the headers of %s", interpreter)
	}
	printed, err := exec.Command(buildForStacks(t, "gcc", "../python/layout.c", "-I", string(headers))).Output()
	must(err)
	file, err := locate.Own().Find(interpreter)
	must(err)
	defer func() { _ = file.Close() }()
	build, err := python.Runtime().Recognize(file.Binary)
	must(err)
	settings, err := build.Settings(nil)
	must(err)
	state, _, _ := file.Variable("_PyRuntime")
	for name, value := range settings {
		if name == "interpreters" {
			value -= int64(state)
		}
		if value >= 0 && !strings.Contains("\n"+string(printed), fmt.Sprintf("\n%s %d\n", name, value)) {
			t.Errorf("%s is %d, but the headers give:\n%s", name, value, printed)
		}
	}
}

func TestUnknownPythons(t *testing.T) {
	if needPython(t); !*everywhere {
		t.Skip("needs -all")
	}
	for spec, why := range map[string]string{"python=3.9": "an older version", "python-freethreading=3.14": "a free-threaded build"} {
		interpreter := filepath.Join(conda.Install(t, spec), "bin/python3")
		output, err := exec.Command("gtr", "run", "stackcount", "syscall:getppid", "--", interpreter, "-c", "import os; os.getppid()").CombinedOutput()
		if text := string(output); err != nil || strings.Count(text, why) != 1 || !strings.Contains(text, "_PyEval_EvalFrameDefault") || strings.Contains(text, "<module>") {
			t.Errorf("%s: %v\n%s", spec, err, text)
		}
	}
}

// TestPythonOnTheOldestKernel traces the whole system, in which Python starts only later.
func TestPythonOnTheOldestKernel(t *testing.T) {
	k := guest.Kernels()[0]
	if needPython(t); runtime.GOARCH != k.Arch {
		t.Skip("needs a host whose programs the guest can run")
	}
	k.Require(t)
	var output strings.Builder
	const codecs = "/usr/lib/python3.11/encodings"
	m := guest.Machine{
		Kernel: k, Programs: []guest.Program{{Package: "gtr/cmd/gtr"}}, Tools: []string{debianPython},
		Files: map[string]string{codecs: codecs, "python": "testdata/python"}, Stdout: &output, Stderr: &output,
	}
	if _, err := m.Run(t.Context(), "gtr run python/system.lua"); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`\ncall \(<string>:2\)\n<module> \(<string>:3\)\n(.*\n)+_start`).MatchString(output.String()) {
		t.Error(&output)
	}
}
