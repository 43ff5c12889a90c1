// Package guest runs commands and tests on Debian's kernels under QEMU.
//
// It downloads a kernel's packages into the user's cache once. For each run it builds an initramfs with busybox,
// the requested files and the program in agent, and boots that under emulation. The agent sends back the command's
// output and status. The package is test support, and imports nothing of the product.
package guest

import (
	"fmt"
	"os"
	"testing"
)

// A Kernel is one of the guests.
type Kernel struct {
	Name    string // the value of GTR_GUEST inside the guest
	Arch    string // the architecture, which Go and Debian name alike
	Package string // the Debian package that depends on the current image
	Suite   string // the Debian suite that has it, if the machine's own does not
}

// Kernels returns all the guests.
func Kernels() []Kernel {
	return []Kernel{
		{"6.1", "amd64", "linux-image-cloud-amd64", ""},
		{"6.12", "amd64", "linux-image-6.12-cloud-amd64", ""},
		Newest(),
		{"arm64", "arm64", "linux-image-cloud-arm64", ""},
	}
}

// Newest returns the guest with Debian's newest backported kernel. It is the general flavour,
// since the cloud one has no 9p.
func Newest() Kernel {
	return Kernel{"newest", "amd64", "linux-image-amd64", "trixie-backports"}
}

// Named returns the guest with a name.
func Named(name string) (Kernel, error) {
	for _, k := range Kernels() {
		if k.Name == name {
			return k, nil
		}
	}
	return Kernel{}, fmt.Errorf("no guest is named %q: there are 6.1, 6.12, newest and arm64", name)
}

// Current returns the name of the guest that this process runs in, or "".
func Current() string {
	return os.Getenv("GTR_GUEST")
}

// HasDWARF reports whether this process runs in a guest that was booted with Debug.
func HasDWARF() bool {
	_, err := os.Stat("/usr/lib/debug")
	return Current() != "" && err == nil
}

// Only skips a test outside a guest. It is for tests that probe kernel functions
// or the whole system; TestGuests runs them.
func Only(t testing.TB) {
	t.Helper()
	if Current() == "" {
		t.Skip("runs in the guests")
	}
}

func (k Kernel) emulator() string {
	if k.Arch == "arm64" {
		return "qemu-system-aarch64"
	}
	return "qemu-system-x86_64"
}
