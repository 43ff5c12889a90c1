package main

// These tests run the examples in the manual. Package internal/examples describes how code blocks are marked.

import (
	"fmt"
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

	"gtr/dsl/diag"
	"gtr/dsl/resolve"
	"gtr/internal/examples"
	"gtr/internal/guest"
	"gtr/internal/need"
	"gtr/internal/peers"
	"gtr/runtime/cli/option"
	"gtr/scripts"
)

func manualPages(t *testing.T) []examples.Page {
	pages, err := examples.Pages("../..")
	if err != nil && guest.Current() != "" {
		t.Skip("this guest was not given the manual")
	} else if err != nil {
		t.Fatal(err)
	}
	return pages
}

const exampleWorkload = "workload calls=100 open=/no/such/file"

// luaTest returns a testscript that runs a block of Lua.
func luaTest(b examples.Block) string {
	steps, run := "need root\n", "gtr run example.lua -- "+exampleWorkload+"\n"
	files := "-- example.lua --\n" + b.Code
	if b.Is("guest") {
		steps = "need guest\n"
	}
	switch {
	case b.Is("error"):
		steps += "status 1 " + run
		if b.Output != nil {
			for line := range strings.Lines(*b.Output) {
				steps += "stderr '" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "'", "''") + "'\n"
			}
		}
		return steps + files
	case b.Output != nil:
		return steps + run + "cmp stdout want\n" + files + "-- want --\n" + *b.Output
	}
	return steps + run + files
}

func TestDocsLua(t *testing.T) {
	folder := t.TempDir()
	var files []string
	for _, page := range manualPages(t) {
		for _, b := range page.Blocks() {
			err := b.Check()
			switch {
			case err != nil || b.Language != "lua":
			case b.Is("fragment"):
				_, err = resolve.File(diag.NewFile(b.Name, b.Code))
			case !testing.Short() || b.Is("guest") && guest.Current() == guest.Kernels()[0].Name:
				files = append(files, filepath.Join(folder, b.Name+".txtar"))
				err = os.WriteFile(files[len(files)-1], []byte(luaTest(b)), 0o644)
			}
			if err != nil {
				t.Error(err)
			}
		}
	}
	runFiles(t, files)
}

// runsHere reports whether this process should run a block of shell commands. Blocks marked "guest" run only in the
// first guest, and all others only on the host.
func runsHere(b examples.Block) bool {
	if !b.IsShell() || b.Is("install") || b.StartsTests() {
		return false
	}
	if b.Is("guest") {
		return guest.Current() == guest.Kernels()[0].Name
	}
	return guest.Current() == "" && !testing.Short()
}

// TestDocsCommands runs each page's commands in order, in a folder that has gtr and docs/, as a checkout would.
func TestDocsCommands(t *testing.T) {
	for _, page := range manualPages(t) {
		blocks := page.Blocks()
		if !slices.ContainsFunc(blocks, runsHere) {
			continue
		}
		t.Run(page.Name(), func(t *testing.T) {
			need.Root(t)
			t.Parallel()
			shell := pageShell(t)
			for _, b := range blocks {
				if err := shell.Save(b); err != nil {
					t.Fatal(err)
				}
				if runsHere(b) {
					t.Run(b.Name, func(t *testing.T) { runCommands(t, shell, b) })
				}
			}
		})
	}
}

func pageShell(t *testing.T) examples.Shell {
	folder := t.TempDir()
	docs, _ := filepath.Abs("../../docs")
	links := map[string]string{"docs": docs, "gtr": need.Tool(t, "gtr")}
	if guest.Current() != "" { // A guest has no Go to build the demo with.
		links["demo"] = filepath.Join(guest.BinDir, "demo")
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	// perf and the REPL write to the home folder, so give them a temporary one. Go keeps its real cache and
	// settings.
	cache, _ := os.UserCacheDir()
	config, _ := os.UserConfigDir()
	return examples.Shell{Dir: folder, Env: []string{"HOME=" + folder, "XDG_CACHE_HOME=" + cache, "XDG_CONFIG_HOME=" + config, "LC_ALL=C"}}
}

func runCommands(t *testing.T, shell examples.Shell, b examples.Block) {
	for _, tool := range b.Needs() {
		switch _, err := exec.LookPath(tool); {
		case err != nil && guest.Current() != "":
			t.Skipf("this guest has no %s; -all gives it one", tool)
		case tool == "bpftrace" && guest.Current() == "":
			shell.Env = append(slices.Clip(shell.Env), "PATH="+peers.Need(t, tool).Bin()+":"+os.Getenv("PATH"))
		default:
			need.Tool(t, tool)
		}
		if tool == "bpftrace" || tool == "perf" {
			shell.Prelude = "[ -d /sys/kernel/tracing/events ] || mount -t tracefs tracefs /sys/kernel/tracing"
		}
	}
	for _, c := range b.Commands() {
		if !b.Is("guest") && tracesOthers(c.Line) {
			t.Fatalf("this may trace more than its own processes, and so belongs in a guest: %s", c.Line)
		}
	}
	if err := shell.Run(t.Context(), b); err != nil {
		t.Error(err)
	}
}

func tracesOthers(line string) bool {
	has := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }
	traces := has(`sudo \S*(gtr (run|probe|span|repl)|bpftrace -e|perf (record|stat|trace|top))\b`)
	hasTarget := has(` -- | -p \$!|(?s)(cpid|uprobe:\./|BEGIN).* -c `)
	return traces && (!hasTarget || has(` -a\b|--all|--cgroup|u(ret)?probe:[^.]|watchpoint:|\b(kernel|k(ret)?probe|fentry|fexit):`))
}

func TestTracesOthers(t *testing.T) {
	for line, want := range map[string]bool{
		"sudo gtr run syscount -- ls":                         false,
		"sudo gtr run syscount -d 1":                          true,
		"sudo gtr run syscount -a -- sleep 1":                 true,
		"sudo gtr probe uprobe:libc:malloc 'count()' -- ls":   true,
		"sudo gtr probe kernel:vfs_read 'count()' -- ls":      true,
		"sudo bpftrace -e 't:a:b { @ = count() }' -c /bin/ls": true,
	} {
		if tracesOthers(line) != want {
			t.Errorf("%s: not %v", line, want)
		}
	}
}

func TestDocsTranslateBpftrace(t *testing.T) {
	if testing.Short() || guest.Current() != "" {
		t.Skip("runs on the host, without -short")
	}
	need.Root(t)
	page, err := examples.Read("../../docs/bpftrace.md")
	_, table, _ := strings.Cut(page.Text, "## In a probe")
	rows := regexp.MustCompile("(?m)^\\| `(.*)` \\| `(.*)` \\|$").FindAllStringSubmatch(table, -1)
	if len(rows) == 0 {
		t.Fatalf("there is no table; %v", err)
	}
	var theirs, ours string
	for i, row := range rows {
		theirs += fmt.Sprintf("if (1) { %s } ", strings.ReplaceAll(row[1], "@", fmt.Sprint("@m", i)))
		ours += row[2] + " "
	}
	runCommands(t, pageShell(t), examples.Block{Language: "sh", Words: []string{"needs=bpftrace"}, Code: fmt.Sprintf(
		"sudo bpftrace -e 'tracepoint:syscalls:sys_enter_openat /pid == cpid/ { %s }' -c '%s /'\nsudo gtr probe syscall:openat '%s' -- ls /\n",
		theirs, need.Tool(t, "ls"), ours)})
}

func TestDocsListEachToolInItsArea(t *testing.T) {
	pages := manualPages(t)
	text := pages[slices.IndexFunc(pages, func(p examples.Page) bool { return p.Name() == "tools" })].Text
	for _, name := range builtInTools(t) {
		source, _ := fs.ReadFile(scripts.Tools(), name+".lua")
		if area := option.Tag(string(source), "area"); !regexp.MustCompile(`(?m)^\| ` + area + ` \|.* ` + name + ` `).MatchString(text) {
			t.Errorf("docs/tools.md lacks %s under %q", name, area)
		}
	}
}

// TestDocsBesidePeersInAGuest runs the manual's comparisons with bpftrace and perf in a guest. It needs -all,
// because those programs are large and slow there.
func TestDocsBesidePeersInAGuest(t *testing.T) {
	if !*everywhere || guest.Current() != "" || runtime.GOARCH != "amd64" {
		t.Skip("needs -all, on an x86-64 host")
	}
	guest.Machine{
		Kernel:  guest.Kernels()[0],
		Files:   map[string]string{"/src/gtr/docs": "../../docs", "/src/gtr/README.md": "../../README.md", "/usr/local": peers.Need(t, "bpftrace").Folder},
		Tools:   []string{need.Tool(t, "perf")},
		Timeout: 15 * time.Minute,
	}.Test(t, guest.Suite{Package: "gtr/cmd/gtr", Flags: []string{"-test.run=^TestDocsCommands$/^(bpftrace|perf)$"}})
}
