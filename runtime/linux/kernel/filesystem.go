package kernel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/internal/shortage"
)

// A filesystem reads tracefs or debugfs. If none is mounted, it makes a detached mount, which
// appears in no mount table and vanishes when its descriptor is closed.
type filesystem struct {
	kind       string
	usualPlace string

	mu    sync.Mutex
	root  *os.File
	place string // "" for a detached mount
}

func (f *filesystem) open() (root *os.File, place string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root == nil {
		if f.root, f.place, err = openMounted(f.kind); err != nil {
			return nil, "", f.explain(err)
		}
	}
	if f.root == nil {
		if f.root, err = mountDetached(f.kind); err != nil {
			return nil, "", f.explain(err)
		}
	}
	return f.root, f.place, nil
}

func (f *filesystem) explain(err error) error {
	if short := Shortage("read "+f.kind, err, ""); short != nil {
		return short
	}
	if errors.Is(err, unix.ENODEV) {
		return &diag.MachineError{Problem: "this kernel was built without " + f.kind}
	}
	return &diag.MachineError{
		Problem: fmt.Sprintf("no readable %s is mounted, and gtr cannot mount one for itself: %v", f.kind, err),
		Remedy:  fmt.Sprintf("run as root with CAP_SYS_ADMIN, or: mount -t %s nodev %s", f.kind, f.usualPlace),
	}
}

// openMounted opens an existing mount of a kind, and returns its path. It returns nil if there
// is none. It searches the mount table instead of trying the usual paths, because merely
// looking at /sys/kernel/debug/tracing makes the kernel mount tracefs there.
func openMounted(kind string) (*os.File, string, error) {
	table, err := shortage.ReadOptional("/proc/self/mountinfo")
	for line := range strings.Lines(table) {
		mount, source, _ := strings.Cut(line, " - ")
		fields := strings.Fields(mount)
		if !strings.HasPrefix(source, kind+" ") || len(fields) < 5 || fields[3] != "/" {
			continue
		}
		root, err := os.Open(fields[4])
		if shortage.Is(err) {
			return nil, "", err
		} else if err != nil {
			continue
		}
		// Container runtimes hide such mounts under later ones, so check that the path still
		// leads to this device.
		var stat unix.Stat_t
		if unix.Fstat(int(root.Fd()), &stat) == nil && fields[2] == fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)) {
			return root, fields[4], nil
		}
		_ = root.Close()
	}
	return nil, "", err
}

func mountDetached(kind string) (*os.File, error) {
	if Capabilities()&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return nil, unix.EPERM // without trying, since a service's seccomp filter may forbid the call itself
	}
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(context) }()
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(mount), kind), nil
}

// read returns the text of a file, named from the filesystem's root.
func (f *filesystem) read(name string) (string, error) {
	root, _, err := f.open()
	if err != nil {
		return "", err
	}
	path := f.kind + "/" + name
	fd, err := unix.Openat(int(root.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	defer func() { _ = file.Close() }()
	var text strings.Builder
	_, err = io.Copy(&text, file)
	return text.String(), err
}

func (f *filesystem) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root == nil {
		return nil
	}
	root := f.root
	f.root = nil
	return root.Close()
}
