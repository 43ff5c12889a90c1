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

// The files that differ between the .tar.gz and the .deb.
const (
	binaryPath = "bin/gtr"
	unitPath   = "lib/systemd/system/gtr.service"
	zshPath    = "share/zsh/site-functions/_gtr"
)

// contents is what all architectures share.
type contents struct {
	version string
	files   map[string][]byte // by their paths under /usr/local
}

// gather asks a gtr that runs on this machine for its version, man pages and completions.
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
		"share/man":               pages,
		"share/doc/gtr/README.md": "README.md",
		"share/doc/gtr/docs":      "docs",
		unitPath:                  "packaging/gtr.service",
	})
	for name, source := range sources {
		if err := c.addTree(name, source); err != nil {
			return c, err
		}
	}
	return c, nil
}

// licences finds those of the modules in the binary, which ask to go along with it.
func licences() (map[string]string, error) {
	const format = "{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}"
	listed, err := goCommand(runtime.GOARCH, "list", "-deps", "-f", format, "./cmd/gtr")
	sources := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		found, _ := filepath.Glob(filepath.Join(folder, "LICENSE*"))
		for _, licence := range found {
			sources[path.Join("share/doc/gtr/licences", strings.ReplaceAll(module, "/", "_")+"."+filepath.Base(licence))] = licence
		}
	}
	return sources, err
}

// addTree adds a file, or a folder with all in it.
func (c contents) addTree(name, source string) error {
	return filepath.WalkDir(source, func(found string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			c.files[name+strings.TrimPrefix(found, source)], err = os.ReadFile(found)
		}
		return err
	})
}

func (c contents) artefacts(arch string, binary []byte, built time.Time) []file {
	files := []file{{binaryPath, 0o755, binary}}
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		files = append(files, file{name, 0o644, c.files[name]})
	}
	name := fmt.Sprintf("gtr_%s_%s", c.version, arch)
	return []file{
		{name, 0o755, binary},
		// With no entries for folders, tar leaves the modes and links of those in /usr/local alone.
		{name + ".tar.gz", 0o644, tarball(name+"/", files, built)},
		{name + ".deb", 0o644, deb(c.version, arch, forDebian(files), built)},
	}
}

// forDebian moves files from /usr/local to /usr, by Debian's habits.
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
