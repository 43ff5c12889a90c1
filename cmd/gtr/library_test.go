package main

import (
	testflag "flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/scripts"
)

var everywhere = testflag.Bool("all", false, "test the tools and user programs in every guest that can, and load every tool on arm64")

const toolsFolder = "testdata/tools"

// buildCauses compiles the programs that cause the events which the tools trace. There is one for each C file
// beside the scripts. A line "// Link with: FLAGS" in the file adds to gcc's command line.
func buildCauses(t *testing.T) (folder string) {
	folder = t.TempDir()
	sources, _ := filepath.Glob(filepath.Join(toolsFolder, "*.c"))
	for _, source := range sources {
		code, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		words := []string{"-O1", "-o", filepath.Join(folder, stem(source)), source}
		if flags := regexp.MustCompile(`(?m)^// Link with: (.*)`).FindSubmatch(code); flags != nil {
			words = append(words, strings.Fields(string(flags[1]))...)
		}
		if text, err := exec.Command(need.Tool(t, "gcc"), words...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	return folder
}

func findCauses(t *testing.T) {
	need.Root(t)
	if guest.Current() == "" {
		t.Setenv("PATH", buildCauses(t)+string(os.PathListSeparator)+os.Getenv("PATH"))
	} else if _, err := exec.LookPath("cause"); err != nil {
		t.Skip("this guest was not given the programs")
	}
}

func TestTools(t *testing.T) {
	findCauses(t)
	runScripts(t, toolsFolder)
}

func builtInTools(t *testing.T) (names []string) {
	files, _ := fs.Glob(scripts.Tools(), "*.lua")
	if len(files) == 0 {
		t.Fatal("there are no tools")
	}
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file, ".lua"))
	}
	return names
}

func TestEveryToolHasHelpAndATest(t *testing.T) {
	if guest.Current() != "" {
		t.Skip("it does not depend on the kernel")
	}
	var tests []byte
	files, _ := filepath.Glob(filepath.Join(toolsFolder, "*.txtar"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		tests = append(tests, text...)
	}
	for _, name := range builtInTools(t) {
		run := regexp.MustCompile(`gtr run ` + name + `\b`)
		if !run.Match(tests) {
			t.Errorf("no script in %s runs %s", toolsFolder, name)
		}
		if help, err := exec.Command("gtr", "run", name, "--help").CombinedOutput(); err != nil || !run.Match(help) {
			t.Errorf("%s --help has no example: %v\n%s", name, err, help)
		}
	}
}

// TestEveryToolLoads traces the whole system, and so runs only in a guest.
func TestEveryToolLoads(t *testing.T) {
	if guest.Only(t); !*everywhere {
		t.Skip("needs -all")
	}
	for _, name := range builtInTools(t) {
		if text, err := briefRun(name).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}

// briefRun returns the command that runs a tool for a moment, with whatever arguments it needs in a guest.
func briefRun(name string, flags ...string) *exec.Cmd {
	source, _ := fs.ReadFile(scripts.Tools(), name+".lua")
	words := append([]string{"run", name, "-d", "0.1"}, flags...)
	switch text := string(source); {
	case name == "timeline":
		words = append(words, "--save", filepath.Join(os.TempDir(), "brief.pftrace"))
	case strings.Contains(text, "tool.sites()"):
		words = append(words, "vfs_read")
	case name == "inject":
		words = append(words, "--unsafe", "--syscall", "lseek", "--", "true")
	case strings.Contains(text, "tool.library(") || strings.Contains(text, `require("openssl")`):
		words = append(words, "--library", "/stand-in")
	}
	return exec.Command("gtr", words...)
}

// buildStandIn makes a program that has the functions which the tools probe in libraries.
func buildStandIn(t *testing.T, compiler string) string {
	var source strings.Builder
	for _, name := range []string{"readline", "SSL_do_handshake", "SSL_read", "SSL_write", "main"} {
		source.WriteString("int " + name + "(void) { return 0; }\n")
	}
	program := filepath.Join(t.TempDir(), "stand-in")
	cmd := exec.Command(need.Tool(t, compiler), "-static", "-xc", "-", "-o", program)
	for _, name := range []string{"malloc", "pthread_create", "pthread_mutex_lock", "getaddrinfo", "gethostbyname", "gethostbyname2"} {
		cmd.Args = append(cmd.Args, "-Wl,-u,"+name)
	}
	cmd.Stdin = strings.NewReader(source.String())
	if text, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return program
}

// TestToolsInGuests runs the tools that need a guest in the newest one.
// With -all, every guest runs all tools, both as they are now and as they were in the first release.
func TestToolsInGuests(t *testing.T) {
	if testing.Short() || guest.Current() != "" || runtime.GOARCH != "amd64" {
		t.Skip("needs an x86-64 host, and no -short")
	}
	t.Parallel()
	kernels := guest.Kernels()
	if !*everywhere {
		kernels = []guest.Kernel{guest.Newest()}
	}
	causes, _ := filepath.Glob(filepath.Join(buildCauses(t), "*"))
	for _, k := range kernels {
		t.Run(k.Name, func(t *testing.T) {
			t.Parallel()
			m := guest.Machine{Kernel: k, Modules: []string{"loop", "raid0", "raid1", "brd", "ext4", "dm-mod", "lzo-rle", "zram", "tcp_diag", "udp_diag", "unix_diag", "xfs"}, Timeout: time.Hour}
			flags := []string{"-test.run=^TestTools$", "-test.parallel=2"}
			if *everywhere {
				flags = []string{"-test.run=^TestTools(OfFirstRelease)?$", "-test.parallel=2", "-all"}
			}
			if k.Arch == runtime.GOARCH {
				m.Tools = append([]string{need.Tool(t, "bash"), need.Tool(t, "strace"), need.Tool(t, "ps"), need.Tool(t, "ss"), need.Tool(t, "nsenter"), need.Tool(t, "mkfs.xfs")}, causes...)
				m.Programs = []guest.Program{{Package: "./" + toolsFolder + "/parking"}}
			} else {
				m.Files, flags = map[string]string{"/stand-in": buildStandIn(t, "aarch64-linux-gnu-gcc")}, []string{"-test.run=^TestEveryToolLoads$", "-all"}
			}
			run := func(t *testing.T, more ...string) {
				m.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: slices.Concat(flags, more, []string{"-test.timeout=0"})})
			}
			if *everywhere {
				run(t)
				return
			}
			// This is the longest test of all, and a guest keeps only one core busy.
			for name, half := range map[string]string{"alone": "-test.run=^TestTools$/^alone-", "together": "-test.skip=^TestTools$/^alone-"} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					run(t, half)
				})
			}
		})
	}
}
