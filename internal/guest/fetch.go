package guest

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"

	"gtr/internal/debian"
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
	root, err := k.cached(k.Name, func(a debian.Apt, dir string) error {
		return errors.Join(unpackKernel(a, k.Package, dir), a.Unpack(dir, "busybox-static"))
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
func unpackKernel(a debian.Apt, pkg, dir string) error {
	depends, err := a.Run("apt-cache", "depends", a.InSuite(pkg))
	if err != nil {
		return err
	}
	current := regexp.MustCompile(`Depends: linux-image-(\S+)`).FindStringSubmatch(depends)
	if current == nil {
		return fmt.Errorf("apt does not know %s: the guests come from Debian 12", pkg)
	}
	release := current[1]
	if depends, err = a.Run("apt-cache", "depends", "linux-image-"+release); err != nil {
		return err
	}
	err = a.Unpack(dir, "linux-image-"+release)
	for _, part := range regexp.MustCompile(`Depends: (linux-\w+-`+regexp.QuoteMeta(release)+`)\n`).FindAllStringSubmatch(depends, -1) {
		err = errors.Join(err, a.Unpack(dir, part[1]))
	}
	return err
}

// debugRoot returns the folder of the unpacked debug package, which has the DWARF for a kernel image.
func (k Kernel) debugRoot(img image) (string, error) {
	return k.cached(img.release+"-dbg", func(a debian.Apt, dir string) error {
		if err := a.Unpack(dir, "linux-image-"+img.release+"-dbg"); err != nil {
			return fmt.Errorf("%w\nif Debian has replaced this kernel, delete %s", err, img.root)
		}
		return nil
	})
}

// cached returns the path of a folder in the guests' cache, which fill creates if it does not exist yet.
func (k Kernel) cached(name string, fill func(a debian.Apt, dir string) error) (string, error) {
	return debian.Source{Arch: k.Arch, Suite: k.Suite}.Cached(filepath.Join("guests", name), fill)
}
