// Package debian downloads Debian's packages and unpacks them into the user's cache, without installing anything.
// The package is test support, and imports nothing of the product.
package debian

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"gtr/internal/cache"
	"gtr/internal/command"
)

// A Source says where packages come from.
type Source struct {
	Arch  string // the architecture, which Go and Debian name alike
	Suite string // a suite to use beside the machine's own, or ""
}

// Cached returns the path of a folder under gtr/ in the user's cache. If the folder does not exist yet, it calls fill
// to create it.
func (s Source) Cached(name string, fill func(a Apt, dir string) error) (string, error) {
	return cache.Locked(name, func(dir string) error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		work := dir + ".part"
		defer func() { _ = os.RemoveAll(work) }()
		a, err := newApt(work, s.Arch, s.Suite)
		if err == nil {
			err = fill(a, filepath.Join(work, "root"))
		}
		if err != nil {
			return fmt.Errorf("downloading %s: %w", dir, err)
		}
		return os.Rename(filepath.Join(work, "root"), dir)
	})
}

// An Apt runs apt with a private state folder, for one architecture. It uses the machine's package sources, and
// optionally one more suite from the same mirror. It needs no root, and changes nothing outside its folder.
type Apt struct{ dir, arch, suite string }

func newApt(dir, arch, suite string) (Apt, error) {
	a := Apt{dir: dir, arch: arch}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755)); err != nil {
		return a, err
	}
	if err := a.update(); err != nil || suite == "" {
		return a, err
	}
	mirrors, err := a.Run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
	mirror, _, _ := strings.Cut(mirrors, "\n")
	if mirror == "" {
		return a, errors.Join(errors.New("apt's sources have no mirror of Debian"), err)
	}
	a.suite = suite
	own, _ := os.ReadFile("/etc/apt/sources.list") // most machines have only sources.list.d
	list := fmt.Appendf(own, "\ndeb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n", mirror, suite)
	if err := os.WriteFile(filepath.Join(dir, "sources.list"), list, 0o644); err != nil {
		return a, err
	}
	return a, a.update()
}

// InSuite returns apt's name for a package's version in the added suite.
func (a Apt) InSuite(pkg string) string {
	if a.suite == "" {
		return pkg
	}
	return pkg + "/" + a.suite
}

func (a Apt) update() error {
	// The update fails if any source is unreachable, even if Debian's lists have arrived, so look for the lists.
	_, err := a.Run("apt-get", "update")
	if lists, _ := filepath.Glob(filepath.Join(a.dir, "lists", "*"+a.suite+"_*Packages*")); len(lists) > 0 {
		return nil
	}
	return errors.Join(errors.New("apt got no package lists"), err)
}

// Run runs one of apt's programs, and returns its output.
func (a Apt) Run(program string, args ...string) (string, error) {
	for _, option := range []string{
		"Dir::State::Lists=" + filepath.Join(a.dir, "lists"), "Dir::State::status=" + os.DevNull, "Dir::Cache=" + a.dir,
		"APT::Architecture=" + a.arch, "APT::Architectures=" + a.arch, "Acquire::Languages=none", "Acquire::Retries=3",
	} {
		args = append(args, "-o", option)
	}
	if a.suite != "" {
		args = append(args, "-o", "Dir::Etc::SourceList="+filepath.Join(a.dir, "sources.list"))
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = a.dir, append(os.Environ(), "LC_ALL=C")
	return command.Output(cmd)
}

// Unpack downloads packages, and unpacks their files into a folder.
func (a Apt) Unpack(dir string, packages ...string) error {
	if _, err := a.Run("apt-get", append([]string{"download"}, packages...)...); err != nil {
		return err
	}
	for _, pkg := range packages {
		files, _ := filepath.Glob(filepath.Join(a.dir, pkg+"_*.deb"))
		if len(files) != 1 {
			return fmt.Errorf("apt-get download %s made %d files", pkg, len(files))
		}
		if _, err := command.Output(exec.Command("dpkg-deb", "-x", files[0], dir)); err != nil {
			return err
		}
	}
	return nil
}

// UnpackWithDependencies is Unpack for some packages and for all that they depend on.
func (a Apt) UnpackWithDependencies(dir string, packages ...string) error {
	plan, err := a.Run("apt-get", append([]string{"install", "--simulate", "--no-install-recommends", "--target-release", a.suite}, packages...)...)
	if err != nil {
		return err
	}
	var all []string
	for _, line := range regexp.MustCompile(`(?m)^Inst (\S+)`).FindAllStringSubmatch(plan, -1) {
		all = append(all, line[1])
	}
	return a.Unpack(dir, all...)
}
