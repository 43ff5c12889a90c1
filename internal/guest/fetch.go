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
		depends, err := a.run("apt-cache", "depends", k.Package)
		if err != nil {
			return err
		}
		current := regexp.MustCompile(`Depends: (linux-image-\S+)`).FindStringSubmatch(depends)
		if current == nil {
			return fmt.Errorf("apt does not know %s: the guests come from Debian 12", k.Package)
		}
		return errors.Join(a.unpack(current[1], dir), a.unpack("busybox-static", dir))
	})
	if err != nil {
		return image{}, err
	}
	kernels, _ := filepath.Glob(filepath.Join(root, "boot", "vmlinuz-*"))
	if len(kernels) != 1 {
		return image{}, fmt.Errorf("%s does not hold one kernel; delete it to download it again", root)
	}
	return image{root, strings.TrimPrefix(filepath.Base(kernels[0]), "vmlinuz-")}, nil
}

// debugRoot returns the unpacked package with an image's DWARF.
func (k Kernel) debugRoot(img image) (string, error) {
	return k.cached(img.release+"-dbg", func(a apt, dir string) error {
		if err := a.unpack("linux-image-"+img.release+"-dbg", dir); err != nil {
			return fmt.Errorf("%w\nif Debian has replaced this kernel, delete %s", err, img.root)
		}
		return nil
	})
}

// cached returns a folder of the cache, which fill makes if it is not there.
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
	a, err := newApt(work, k.Arch)
	if err == nil {
		err = fill(a, filepath.Join(work, "root"))
	}
	if err != nil {
		return "", fmt.Errorf("downloading guest %s: %w", k.Name, err)
	}
	return dir, os.Rename(filepath.Join(work, "root"), dir)
}

// An apt is a private state of apt for one architecture. It uses the machine's
// sources, needs no root, and changes nothing outside its folder.
type apt struct{ dir, arch string }

func newApt(dir, arch string) (apt, error) {
	a := apt{dir, arch}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755)); err != nil {
		return a, err
	}
	// One source out of reach fails the update, though Debian's may have come.
	_, err := a.run("apt-get", "update")
	if lists, _ := filepath.Glob(filepath.Join(dir, "lists", "*Packages*")); len(lists) > 0 {
		return a, nil
	}
	return a, errors.Join(errors.New("apt got no package lists"), err)
}

func (a apt) run(program string, args ...string) (string, error) {
	for _, option := range []string{
		"Dir::State::Lists=" + filepath.Join(a.dir, "lists"), "Dir::State::status=" + os.DevNull, "Dir::Cache=" + a.dir,
		"APT::Architecture=" + a.arch, "APT::Architectures=" + a.arch, "Acquire::Languages=none", "Acquire::Retries=3",
	} {
		args = append(args, "-o", option)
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

// output runs a command, and puts its standard error in the error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
