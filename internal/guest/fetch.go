package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

// An image is a guest's unpacked Debian packages, in the cache.
type image struct {
	root    string
	release string
	kernel  string // the file that QEMU boots
	modules string // the folder of its modules
}

// Fetch downloads the guest's kernel, unless the cache has it, and checks that
// its emulator is installed.
func (k Kernel) Fetch() error {
	if _, err := exec.LookPath(k.emulator()); err != nil {
		return fmt.Errorf("%w (Debian's qemu-system-x86 and qemu-system-arm have the emulators)", err)
	}
	_, err := k.image()
	return err
}

func (k Kernel) image() (image, error) {
	root, err := k.cached(k.Name, func(a apt, dir string) error {
		return errors.Join(a.unpackKernel(k.Package, dir), a.unpack("busybox-static", dir))
	})
	if err != nil {
		return image{}, err
	}
	// From Debian 13 on, the modules are under /usr. In its Linux 7 packages, the kernel image is in the same
	// folder.
	modules, _ := filepath.Glob(filepath.Join(root, "lib", "modules", "*"))
	if k.Suite != "" {
		modules, _ = filepath.Glob(filepath.Join(root, "usr", "lib", "modules", "*"))
	}
	if len(modules) != 1 {
		return image{}, fmt.Errorf("%s does not hold one kernel; delete it to download it again", root)
	}
	img := image{root: root, release: filepath.Base(modules[0]), kernel: filepath.Join(modules[0], "vmlinuz"), modules: modules[0]}
	if !exists(img.kernel) {
		img.kernel = filepath.Join(root, "boot", "vmlinuz-"+img.release)
	}
	return img, nil
}

// unpackKernel unpacks the kernel image that a metapackage depends on. Newer images are split into several
// packages, and it unpacks those too.
func (a apt) unpackKernel(pkg, dir string) error {
	depends, err := a.run("apt-cache", "depends", a.inSuite(pkg))
	if err != nil {
		return err
	}
	current := regexp.MustCompile(`Depends: linux-image-(\S+)`).FindStringSubmatch(depends)
	if current == nil {
		return fmt.Errorf("apt does not know %s: the guests come from Debian 12", pkg)
	}
	release := current[1]
	if depends, err = a.run("apt-cache", "depends", "linux-image-"+release); err != nil {
		return err
	}
	err = a.unpack("linux-image-"+release, dir)
	for _, part := range regexp.MustCompile(`Depends: (linux-\w+-`+regexp.QuoteMeta(release)+`)\n`).FindAllStringSubmatch(depends, -1) {
		err = errors.Join(err, a.unpack(part[1], dir))
	}
	return err
}

// debugRoot returns the folder of the unpacked debug package, which has the DWARF for a kernel image.
func (k Kernel) debugRoot(img image) (string, error) {
	return k.cached(img.release+"-dbg", func(a apt, dir string) error {
		if err := a.unpack("linux-image-"+img.release+"-dbg", dir); err != nil {
			return fmt.Errorf("%w\nif Debian has replaced this kernel, delete %s", err, img.root)
		}
		return nil
	})
}

// cached returns the path of a folder in the cache. If the folder does not exist yet, it calls fill to create it. A
// file lock keeps parallel tests from downloading the same thing.
func (k Kernel) cached(name string, fill func(a apt, dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "gtr", "guests")
	dir := filepath.Join(cache, name)
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	work := dir + ".part"
	defer func() { _ = os.RemoveAll(work) }()
	a, err := newApt(work, k.Arch, k.Suite)
	if err == nil {
		err = fill(a, filepath.Join(work, "root"))
	}
	if err != nil {
		return "", fmt.Errorf("downloading guest %s: %w", k.Name, err)
	}
	return dir, os.Rename(filepath.Join(work, "root"), dir)
}

// An apt runs apt with a private state folder, for one architecture. It uses the machine's package sources, and
// optionally one more suite from the same mirror. It needs no root, and changes nothing outside its folder.
type apt struct{ dir, arch, suite string }

func newApt(dir, arch, suite string) (apt, error) {
	a := apt{dir: dir, arch: arch}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755)); err != nil {
		return a, err
	}
	if err := a.update(); err != nil || suite == "" {
		return a, err
	}
	mirrors, err := a.run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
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

// inSuite returns apt's name for a package's version in the added suite.
func (a apt) inSuite(pkg string) string {
	if a.suite == "" {
		return pkg
	}
	return pkg + "/" + a.suite
}

func (a apt) update() error {
	// The update fails if any source is unreachable, even if Debian's lists have arrived, so look for the lists.
	_, err := a.run("apt-get", "update")
	if lists, _ := filepath.Glob(filepath.Join(a.dir, "lists", "*"+a.suite+"_*Packages*")); len(lists) > 0 {
		return nil
	}
	return errors.Join(errors.New("apt got no package lists"), err)
}

func (a apt) run(program string, args ...string) (string, error) {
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
	return output(cmd)
}

func (a apt) unpack(pkg, dir string) error {
	if _, err := a.run("apt-get", "download", pkg); err != nil {
		return err
	}
	files, _ := filepath.Glob(filepath.Join(a.dir, pkg+"_*.deb"))
	if len(files) != 1 {
		return fmt.Errorf("apt-get download %s made %d files", pkg, len(files))
	}
	_, err := output(exec.Command("dpkg-deb", "-x", files[0], dir))
	return err
}

// output runs a command and returns its standard output. If the command fails, the error includes its standard
// error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
