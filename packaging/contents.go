package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// The files whose path or contents differ between the .tar.gz and the .deb.
const (
	binaryPath = "bin/gtr"
	unitPath   = "lib/systemd/system/gtr.service"
	zshPath    = "share/zsh/site-functions/_gtr"
)

// contents holds the files that are the same in every architecture's packages.
type contents struct {
	version string
	files   map[string][]byte // by their paths under /usr/local
}

// gather collects the contents. It runs gtr, which must be built for this machine, to get
// the version, the man pages and the completions.
func gather(gtr, work string) (contents, error) {
	c := contents{files: map[string][]byte{}}
	versionLine, err := output(exec.Command(gtr, "version"))
	if err != nil {
		return c, err
	}
	c.version = strings.Fields(string(versionLine))[1]
	for shell, name := range map[string]string{
		"bash": "share/bash-completion/completions/gtr", "zsh": zshPath, "fish": "share/fish/vendor_completions.d/gtr.fish",
	} {
		if c.files[name], err = output(exec.Command(gtr, "completion", shell)); err != nil {
			return c, err
		}
	}
	pages := filepath.Join(work, "man")
	if _, err := output(exec.Command(gtr, "man", pages)); err != nil {
		return c, err
	}
	sources, err := licences()
	if err != nil {
		return c, err
	}
	maps.Copy(sources, map[string]string{
		"share/man":                  pages,
		"share/doc/gtr/README.md":    "README.md",
		"share/doc/gtr/CHANGELOG.md": "CHANGELOG.md",
		"share/doc/gtr/docs":         "docs",
		unitPath:                     "packaging/gtr.service",
	})
	for name, source := range sources {
		if err := c.addTree(name, source); err != nil {
			return c, err
		}
	}
	return c, nil
}

// licences finds the licence files of Go and of each module in the binary, which must be
// distributed with it. It maps each file's name in the package to its path here.
func licences() (map[string]string, error) {
	const format = "{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}"
	listed, err := goCommand(runtime.GOARCH, "list", "-deps", "-f", format, "./cmd/gtr")
	sources := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		if module == "" { // one of gtr's own packages
			continue
		}
		found, _ := filepath.Glob(filepath.Join(folder, "LICENSE*"))
		// Some distributions move Go's own licence out of its folder.
		if len(found) == 0 && module != "go" {
			return nil, fmt.Errorf("the module %s has no LICENSE file to ship", module)
		}
		for _, licence := range found {
			sources[path.Join("share/doc/gtr/licences", strings.ReplaceAll(module, "/", "_")+"."+filepath.Base(licence))] = licence
		}
	}
	return sources, err
}

// addTree adds a file, or a folder and everything in it, under a name.
func (c contents) addTree(name, source string) error {
	return filepath.WalkDir(source, func(found string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			c.files[name+strings.TrimPrefix(found, source)], err = os.ReadFile(found)
		}
		return err
	})
}

// artefacts returns the bare binary, the .tar.gz, the .deb and the container image for one architecture.
func (c contents) artefacts(arch string, binary []byte, built time.Time) []file {
	files := []file{{binaryPath, 0o755, binary}}
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		files = append(files, file{name, 0o644, c.files[name]})
	}
	name := fmt.Sprintf("gtr_%s_%s", c.version, arch)
	return []file{
		{name, 0o755, binary},
		// The archive has no entries for folders, so that tar does not change the modes of
		// existing folders in /usr/local, or replace those that are symbolic links.
		{name + ".tar.gz", 0o644, tarball(name+"/", files, built)},
		{name + ".deb", 0o644, deb(c.version, arch, forDebian(files), built)},
		{name + ".oci.tar", 0o644, image(c.version, arch, files, built)},
	}
}

// forDebian moves the files from /usr/local to /usr, and follows Debian's conventions for
// man pages and zsh completions.
func forDebian(files []file) (moved []file) {
	for _, f := range files {
		switch {
		case f.name == unitPath:
			f.data = bytes.ReplaceAll(f.data, []byte("/usr/local/"+binaryPath), []byte("/usr/"+binaryPath))
		case f.name == zshPath:
			f.name = "share/zsh/vendor-completions/_gtr"
		case strings.HasPrefix(f.name, "share/man/"):
			f.name, f.data = f.name+".gz", compressed(f.data)
		}
		f.name = "usr/" + f.name
		moved = append(moved, f)
	}
	return moved
}
