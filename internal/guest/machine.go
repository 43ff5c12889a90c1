package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"gtr/internal/command"
	"gtr/internal/guest/wire"
)

// Where things are in a guest.
const (
	WorkDir = "/work"          // a command's working directory
	BinDir  = "/usr/local/bin" // Programs and Tools; first on PATH
)

// A Machine is one boot of a guest: two CPUs, busybox, no network but loopback,
// and proc, sysfs, /dev, /tmp and cgroup2 mounted, but not tracefs.
type Machine struct {
	Kernel Kernel
	// Files maps each path in the guest to the host's file or folder that is copied there. A relative path is under
	// WorkDir.
	Files    map[string]string
	Programs []Program
	// Tools are programs on the host's PATH, copied with their shared libraries.
	Tools []string
	// Modules are loaded, with those that they need, before the command starts.
	Modules []string
	// Debug puts the DWARF of the kernel and of Modules under /usr/lib/debug.
	Debug bool
	// HostFiles shows the host's /usr and /etc beneath the guest's own, so that the host's
	// programs run as they are. What the guest writes there stays in its memory.
	HostFiles bool
	// CPU is the value of QEMU's -cpu option. The default is a simple processor that is quick to emulate.
	CPU string
	// PossibleCPUs makes the kernel reserve per-CPU memory for this many CPUs. It works on x86-64 with Linux 6.1.
	PossibleCPUs int
	Env          []string
	Timeout      time.Duration // from power-on; 5 minutes if 0

	Stdout, Stderr io.Writer // nil discards
}

// A Program is a main package, built statically for the guest into BinDir.
type Program struct {
	Package string // an import path, or a folder
	Name    string // by default the package's last element
	Arch    string // by default the guest's; "386" and "arm" make 32-bit processes
}

// Run boots the guest, runs a shell command as root, and returns its status.
// A kernel oops or warning, or the timeout, is an error that shows the console.
func (m Machine) Run(ctx context.Context, command string) (status int, err error) {
	img, err := m.Kernel.image()
	if err != nil {
		return 0, err
	}
	work, err := os.MkdirTemp("", "gtr-guest-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(work) }()

	initramfs, err := os.Create(filepath.Join(work, "initramfs"))
	if err != nil {
		return 0, err
	}
	a := newArchive(initramfs)
	if err := errors.Join(m.fill(ctx, a, img, work, command), a.finish(), initramfs.Close()); err != nil {
		return 0, err
	}
	return m.boot(ctx, img, work, a.size)
}

func (m Machine) fill(ctx context.Context, a *archive, img image, work, command string) error {
	a.addDir(WorkDir)
	a.addDir("/root")
	a.addTree("/bin/busybox", filepath.Join(img.root, "bin", "busybox"))
	if !m.HostFiles {
		a.addData("/etc/passwd", []byte("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"))
		a.addData("/etc/group", []byte("root:x:0:\nnogroup:x:65534:\n"))
	}
	a.addData("/etc/hosts", []byte("127.0.0.1 localhost\n::1 localhost\n"))
	for name, source := range m.Files {
		if !path.IsAbs(name) {
			name = path.Join(WorkDir, name)
		}
		a.addTree(path.Clean(name), source)
	}
	for _, program := range append([]Program{{Package: "gtr/internal/guest/agent", Name: agentName}}, m.Programs...) {
		name := cmp.Or(program.Name, path.Base(program.Package))
		binary := filepath.Join(work, "bin", name)
		// Compressing DWARF would take most of the link's time.
		if err := goBuild(ctx, cmp.Or(program.Arch, m.Kernel.Arch), "build", "-ldflags=-compressdwarf=false", "-o", binary, program.Package); err != nil {
			return err
		}
		a.addTree(path.Join(BinDir, name), binary)
	}
	if err := m.addTools(a); err != nil {
		return err
	}
	modules, err := m.addModules(a, img)
	if err != nil {
		return err
	}
	folders := BinDir + ":/bin"
	if m.HostFiles {
		folders = BinDir + ":/usr/sbin:/usr/bin:/bin"
	}
	job, err := json.Marshal(wire.Job{
		Modules:   modules,
		HostFiles: m.HostFiles,
		Command:   command,
		Dir:       WorkDir,
		Env:       append([]string{"PATH=" + folders, "HOME=/root", "GTR_GUEST=" + m.Kernel.Name}, m.Env...),
	})
	a.addData(wire.JobFile, job)
	return err
}

const agentName = "guest-agent"

func goBuild(ctx context.Context, arch, verb string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{verb, "-buildvcs=false"}, args...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	_, err := command.Output(cmd)
	return err
}

func (m Machine) addTools(a *archive) error {
	for _, tool := range m.Tools {
		if m.Kernel.Arch != runtime.GOARCH {
			return fmt.Errorf("the host's %s cannot run in guest %s", tool, m.Kernel.Name)
		}
		file, err := exec.LookPath(tool)
		if err != nil {
			return err
		}
		a.addTree(path.Join(BinDir, filepath.Base(file)), file)
		libraries, _ := exec.Command("ldd", file).Output() // fails for a static program
		for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
			if !a.entries[library[1]] {
				a.addTree(library[1], library[1])
			}
		}
	}
	return nil
}

// addModules adds the modules to the archive, and returns their paths in the order of loading. It always includes
// the virtio drivers that the agent's port needs.
func (m Machine) addModules(a *archive, img image) (files []string, err error) {
	names := append([]string{"virtio_pci", "virtio_console"}, m.Modules...)
	if m.HostFiles {
		names = append(names, "9pnet_virtio", "9p", "overlay")
	}
	modules, err := img.withDependencies(names)
	if err != nil {
		return nil, err
	}
	for _, module := range modules {
		a.addData(module.path, module.image)
		files = append(files, module.path)
	}
	if !m.Debug {
		return files, nil
	}
	root, err := m.Kernel.debugRoot(img)
	if err != nil {
		return nil, err
	}
	for _, file := range append([]string{"/boot/vmlinux-" + img.release}, files...) {
		a.addTree("/usr/lib/debug"+file, filepath.Join(root, "usr/lib/debug", file))
	}
	return files, nil
}
