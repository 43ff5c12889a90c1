package main

import (
	"debug/elf"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gtr/internal/examples"
	"gtr/internal/guest"
	"gtr/internal/need"
)

var all = flag.Bool("all", false, "build the release as it ships, which compiles all anew, and run its arm64 binary in a guest")

func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = dir
	text, err := output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// freshClone commits the tree as it stands to a repository of its own, and clones that.
func freshClone(t *testing.T, scratch string) string {
	git, origin, clone := need.Tool(t, "git"), filepath.Join(scratch, "origin.git"), filepath.Join(scratch, "clone")
	guest.NoteSources(t)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	run(t, "", git, "init", "--bare", origin)
	inTree := []string{git, "--git-dir=" + origin, "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@localhost"}
	run(t, "..", append(inTree, "add", "--all")...)
	run(t, "..", append(inTree, "commit", "--message=The tree")...)
	run(t, "", git, "clone", "file://"+origin, clone)
	return clone
}

// intoScratch rewrites the manual's commands to install into folders under scratch.
func intoScratch(scratch string) *strings.Replacer {
	build := "go run ./packaging"
	if !*all {
		build += " -trimpath=false -arch " + runtime.GOARCH
	}
	deb := filepath.Join(scratch, "deb")
	return strings.NewReplacer(
		"go run ./packaging", build,
		"_amd64.", "_"+runtime.GOARCH+".",
		"sudo ./gtr", "./gtr",
		"sudo dpkg", "dpkg --force-not-root,bad-path --log=/dev/null --root="+deb,
		"sudo tar -C /usr/local", "tar -C "+filepath.Join(scratch, "tar/usr/local"),
		"sudo install -D -t /etc", "install -D -t "+deb+"/etc",
		"sudo tee /etc", "tee "+deb+"/etc",
		"sudo systemctl enable --now", "systemctl --root="+deb+" enable",
	)
}

// followTheManual runs the blocks that are marked "install", in the clone.
func followTheManual(t *testing.T, scratch, clone string) {
	for _, folder := range []string{"deb/var/lib/dpkg", "deb/etc/default", "tar/usr/local"} {
		if err := os.MkdirAll(filepath.Join(scratch, folder), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	shell := examples.Shell{Dir: clone, Env: []string{"GOBIN=" + filepath.Join(scratch, "go/bin"), "LC_ALL=C"}}
	for _, name := range []string{"README.md", "docs/install.md", "docs/fleet.md"} {
		page, err := examples.Read(filepath.Join(clone, name))
		if err != nil {
			t.Fatal(err)
		}
		for _, b := range page.Blocks() {
			if err := shell.Save(b); err != nil {
				t.Fatal(err)
			}
			if !b.Is("install") {
				continue
			}
			t.Run(b.Name, func(t *testing.T) {
				if strings.Contains(b.Code, "sudo ./gtr") {
					need.Root(t)
				}
				for _, tool := range b.Needs() {
					need.Tool(t, tool)
				}
				if b.Code = intoScratch(scratch).Replace(b.Code); strings.Contains(b.Code, "sudo") {
					t.Fatalf("this would change the machine:\n%s", b.Code)
				}
				if err := shell.Run(t.Context(), b); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestInstall(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out building gtr")
	}
	scratch := t.TempDir()
	clone, dist := freshClone(t, scratch), filepath.Join(scratch, "dist")
	followTheManual(t, scratch, clone)
	if err := os.Rename(filepath.Join(clone, "dist"), dist); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	t.Run("go install", func(t *testing.T) { checkItWorks(t, filepath.Join(scratch, "go/bin/gtr")) })
	t.Run("tar.gz", func(t *testing.T) {
		checkInstalled(t, filepath.Join(scratch, "tar"), "/usr/local", "", "site-functions")
	})
	t.Run("deb", func(t *testing.T) {
		root := filepath.Join(scratch, "deb")
		dpkg := []string{need.Tool(t, "dpkg"), "--force-not-root,bad-path", "--log=/dev/null", "--root=" + root}
		checkInstalled(t, root, "/usr", ".gz", "vendor-completions")
		if changed := run(t, "", append(dpkg, "--verify", "gtr")...); changed != "" {
			t.Errorf("the sums are wrong:\n%s", changed)
		}
		run(t, "", append(dpkg, "--remove", "gtr")...)
		if left, _ := filepath.Glob(filepath.Join(root, "usr/*")); left != nil {
			t.Errorf("removing it leaves %v", left)
		}
	})
	t.Run("binary", func(t *testing.T) { checkBinary(t, released(t, dist, runtime.GOARCH), runtime.GOARCH, clone) })
	t.Run("arm64", func(t *testing.T) {
		if !*all {
			t.Skip("needs -all")
		}
		checkBinary(t, released(t, dist, "arm64"), "arm64", clone)
		checkInGuest(t, dist)
	})
}

func released(t *testing.T, dist, ending string) string {
	found, _ := filepath.Glob(filepath.Join(dist, "gtr_*_"+ending))
	if len(found) != 1 {
		t.Fatalf("for %s there is %v", ending, found)
	}
	return found[0]
}

// checkItWorks runs tools, which take modules of the library, from an empty folder.
func checkItWorks(t *testing.T, gtr string) {
	if text := run(t, t.TempDir(), gtr, "run", "loads", "-d", "0.01"); !regexp.MustCompile(`\d\.\d\d`).MatchString(text) {
		t.Errorf("loads prints %q", text)
	}
	t.Run("traces", func(t *testing.T) {
		need.Root(t)
		text := run(t, t.TempDir(), gtr, "run", "syscount", "--syscall", "write", "--", "dd", "if=/dev/zero", "of=/dev/null", "count=77", "status=none")
		if !slices.Equal(strings.Fields(text), []string{"SYSCALL", "COUNT", "write", "77"}) {
			t.Errorf("syscount prints %q", text)
		}
	})
}

func checkInstalled(t *testing.T, root, prefix, manEnding, zshFolder string) {
	for name, want := range map[string]string{
		"share/man/man1/gtr.1" + manEnding:                          ".TH GTR 1",
		"share/man/man1/gtr-run.1" + manEnding:                      ".TH GTR-RUN 1",
		"share/man/man7/gtr-lua.7" + manEnding:                      ".TH GTR-LUA 7",
		"share/bash-completion/completions/gtr":                     "complete -F _gtr gtr",
		"share/zsh/" + zshFolder + "/_gtr":                          "#compdef gtr",
		"share/fish/vendor_completions.d/gtr.fish":                  "complete -c gtr",
		"share/doc/gtr/docs/tutorial.md":                            "gtr probe",
		"share/doc/gtr/licences/github.com_cilium_ebpf.LICENSE":     "MIT",
		"share/doc/gtr/CHANGELOG.md":                                "## 0.1.0",
		"share/doc/gtr/licences/github.com_google_pprof.LICENSE":    "Apache License",
		"share/doc/gtr/licences/github.com_rivo_uniseg.LICENSE.txt": "MIT",
		unitPath: "ExecStart=" + prefix + "/bin/gtr ",
	} {
		if text := run(t, "", "gzip", "-cdf", filepath.Join(root, prefix, name)); !strings.Contains(text, want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	checkItWorks(t, filepath.Join(root, prefix, binaryPath))
}

func checkBinary(t *testing.T, path, arch, builtIn string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	binary, err := elf.NewFile(strings.NewReader(string(data)))
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s has %d bytes", filepath.Base(path), len(data))
	isDynamic := slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC })
	if machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]; isDynamic || binary.Machine != machine {
		t.Errorf("it is for %v, and dynamic is %v", binary.Machine, isDynamic)
	}
	if *all && strings.Contains(string(data), builtIn) {
		t.Error("it names the folder that it was built in")
	}
}

func checkInGuest(t *testing.T, dist string) {
	k, err := guest.Named("arm64")
	if err != nil {
		t.Fatal(err)
	}
	k.Require(t)
	unpacked := t.TempDir()
	run(t, "", need.Tool(t, "dpkg-deb"), "--extract", released(t, dist, "arm64.deb"), unpacked)
	var out strings.Builder
	files := map[string]string{"gtr.tar.gz": released(t, dist, "arm64.tar.gz"), "from-deb": filepath.Join(unpacked, "usr", binaryPath)}
	status, err := guest.Machine{Kernel: k, Files: files, Stdout: &out, Stderr: &out}.Run(t.Context(), `
		tar -C /usr/local -xzf gtr.tar.gz --strip-components=1 && cmp from-deb /usr/local/bin/gtr &&
		gtr run syscount --syscall write -- dd if=/dev/zero of=/dev/null count=77 status=none`)
	if err != nil || status != 0 || !regexp.MustCompile(`write +77\n`).MatchString(out.String()) {
		t.Errorf("status %d, error %v:\n%s", status, err, &out)
	}
}
