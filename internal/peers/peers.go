// Package peers gets the current versions of the tracers that gtr is compared with: bpftrace, perf, strace and
// libbpf-tools.
//
// They come from Debian's unstable suite, and so need a newer C library than the machine has. Each is therefore put
// in a folder of its own, with its libraries and their loader. Its bin/ has a script for each program, which works
// wherever the folder is, so copying the folder to /usr/local in a guest puts the peer on that guest's PATH.
//
// The package is test support, and imports nothing of the product.
package peers

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"gtr/internal/command"
	"gtr/internal/debian"
	"gtr/internal/need"
)

// A recipe gives a peer's Debian package, and a pattern for its programs in there.
type recipe struct{ pkg, programs string }

func recipes() map[string]recipe {
	return map[string]recipe{
		"bpftrace":     {"bpftrace", "usr/bin/bpftrace"},
		"libbpf-tools": {"libbpf-tools", "usr/sbin/*-libbpf"},
		"perf":         {"linux-perf", "usr/bin/perf"},
		"strace":       {"strace", "usr/bin/strace"},
	}
}

// A Peer is one of the tracers, in the cache.
type Peer struct{ Folder string }

// Bin returns the folder of the peer's commands.
func (p Peer) Bin() string { return filepath.Join(p.Folder, "bin") }

// Fetch returns the peer with a name. The first call on a machine downloads all of them, into gtr/peers under the
// user's cache directory.
func Fetch(name string) (Peer, error) {
	if _, known := recipes()[name]; !known {
		return Peer{}, fmt.Errorf("no peer is named %q: there are %q", name, slices.Sorted(maps.Keys(recipes())))
	}
	all, err := debian.Source{Arch: runtime.GOARCH, Suite: "sid"}.Cached("peers", download)
	return Peer{filepath.Join(all, name)}, err
}

// Need is Fetch for a test, which it skips or fails as package need does.
func Need(t testing.TB, name string) Peer {
	t.Helper()
	peer, err := Fetch(name)
	if err != nil {
		need.Missing(t, "the current %s: %v", name, err)
	}
	return peer
}

func download(a debian.Apt, dir string) error {
	unpacked := filepath.Join(dir, "unpacked")
	var packages []string
	for _, r := range recipes() {
		packages = append(packages, r.pkg)
	}
	if err := errors.Join(os.MkdirAll(unpacked, 0o755), a.UnpackWithDependencies(unpacked, packages...)); err != nil {
		return err
	}
	loaders, _ := filepath.Glob(filepath.Join(unpacked, "usr/lib/*-linux-gnu/ld-linux*"))
	if len(loaders) != 1 {
		return fmt.Errorf("the packages have %d dynamic loaders", len(loaders))
	}
	for name, r := range recipes() {
		programs, _ := filepath.Glob(filepath.Join(unpacked, r.programs))
		if len(programs) == 0 {
			return fmt.Errorf("the package %s has no %s", r.pkg, r.programs)
		}
		for _, program := range programs {
			if err := (Peer{filepath.Join(dir, name)}).add(program, loaders[0]); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(unpacked)
}

const script = `#!/bin/sh
top=${0%%/*}/..
exec "$top/lib/ld.so" --library-path "$top/lib" --argv0 %s "$top/libexec/%[1]s" "$@"
`

// add puts a program in the peer's folder, with the libraries that the loader finds for it beside itself.
func (p Peer) add(program, loader string) error {
	listed, err := command.Output(exec.Command(loader, "--library-path", filepath.Dir(loader), "--list", program))
	if err != nil {
		return err
	}
	name := filepath.Base(program)
	err = errors.Join(p.link("lib/ld.so", loader), p.link("libexec/"+name, program), os.MkdirAll(p.Bin(), 0o755))
	for _, library := range regexp.MustCompile(`(?m)^\s*([^/\s]+) => (/.+) \(0x`).FindAllStringSubmatch(listed, -1) {
		err = errors.Join(err, p.link("lib/"+library[1], library[2]))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(p.Bin(), name), fmt.Appendf(nil, script, name), 0o755))
}

// link makes a hard link in the peer's folder, unless it has one of that name.
func (p Peer) link(name, file string) error {
	name = filepath.Join(p.Folder, name)
	file, err := filepath.EvalSymlinks(file)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755)); err == nil {
		err = os.Link(file, name)
	}
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}
