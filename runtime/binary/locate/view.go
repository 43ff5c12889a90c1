// Package locate finds programs and libraries as a traced process sees them.
//
// The process may be in a container, so paths are resolved inside its root with openat2. Its
// files are not trusted: nothing but a regular file is ever opened for reading. For a command
// that has not started yet, the package predicts which libraries it will load, by the dynamic
// linker's rules.
//
// It may import symbol and the runtime's internal helpers.
package locate

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/symbol"
)

// A View is the file system as one process sees it: gtr itself, or a target, which may have
// another root or mount namespace. A View stays usable after its process has ended.
type View struct {
	// Program is the path of a command that gtr is to start, if there is one.
	Program string

	proc string   // such as "/proc/12"; "" for gtr's own view
	root *os.File // nil for gtr's own view
}

// Own returns gtr's own view, which is also that of a command that it starts.
func Own() *View {
	return &View{}
}

// Of returns the view of a process, by the number that /proc lists it under.
func Of(pid int) (*View, error) {
	proc := fmt.Sprint("/proc/", pid)
	root, err := os.OpenFile(proc+"/root", unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		// A process whose first thread has ended has no root there, but its other threads do.
		threads, _ := filepath.Glob(proc + "/task/*")
		if len(threads) < 2 {
			return nil, err
		}
		proc = "/proc/" + filepath.Base(threads[len(threads)-1])
		if root, err = os.OpenFile(proc+"/root", unix.O_PATH|unix.O_DIRECTORY, 0); err != nil {
			return nil, err
		}
	}
	return &View{proc: proc, root: root}, nil
}

// Under returns the view of a root folder that belongs to no particular process.
func Under(folder string) (*View, error) {
	root, err := os.OpenFile(folder, unix.O_PATH|unix.O_DIRECTORY, 0)
	return &View{root: root}, err
}

// Close releases the process's root. From then on, debug files are looked for only among gtr's own.
func (v *View) Close() error {
	if v.root == nil {
		return nil
	}
	return v.root.Close()
}

var errNotRegular = errors.New("it is not a regular file")

// Open opens a regular file. Symbolic links cannot lead out of the process's root. If the
// process has put a device or a pipe in the file's place, that is never opened.
func (v *View) Open(path string) (*os.File, error) { return v.open(path, 0) }

// OpenNoFollow is like Open, but fails if the last part of the path is a symbolic link.
func (v *View) OpenNoFollow(path string) (*os.File, error) { return v.open(path, unix.O_NOFOLLOW) }

func (v *View) open(path string, flags int) (*os.File, error) {
	handle, err := v.handle(path, flags)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(handle) }()
	var status unix.Stat_t
	if err := unix.Fstat(handle, &status); err != nil || status.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errNotRegular
	}
	fd, err := unix.Open(pathOf(handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// handle resolves a path to an O_PATH descriptor. That does not open the file, so it has no
// side effect even on a device.
func (v *View) handle(path string, flags int) (int, error) {
	flags |= unix.O_PATH | unix.O_CLOEXEC
	if v.root == nil {
		return unix.Open(path, flags, 0)
	}
	how := &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_IN_ROOT}
	// With RESOLVE_IN_ROOT, a rename anywhere on the machine during the lookup makes it fail
	// with EAGAIN.
	const maxTries = 16
	for tries := 1; ; tries++ {
		if fd, err := unix.Openat2(int(v.root.Fd()), path, how); !errors.Is(err, unix.EAGAIN) || tries == maxTries {
			return fd, err
		}
	}
}

func pathOf(fd int) string {
	return fmt.Sprint("/proc/self/fd/", fd)
}

// openDebug opens a debug file in the view or, failing that, among gtr's own files, because
// containers seldom have debug files.
func (v *View) openDebug(path string) (*os.File, error) {
	file, err := v.Open(path)
	if err != nil && v.root != nil {
		return Own().Open(path)
	}
	return file, err
}

// canonical resolves the symbolic links in a path, to give it as /proc/PID/maps would show it.
// The file need not exist.
func (v *View) canonical(path string) string {
	fd, err := v.handle(path, 0)
	if err != nil {
		if dir := filepath.Dir(path); dir != path {
			return filepath.Join(v.canonical(dir), filepath.Base(path))
		}
		return path
	}
	defer func() { _ = unix.Close(fd) }()
	if resolved, err := os.Readlink(pathOf(fd)); err == nil {
		return strings.TrimSuffix(resolved, DeletedMark)
	}
	return path
}

// getenv reads the environment that the process started with.
func (v *View) getenv(name string) string {
	if v.proc == "" {
		return os.Getenv(name)
	}
	environment, _ := os.ReadFile(v.proc + "/environ")
	for setting := range strings.SplitSeq(string(environment), "\x00") {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

// A File is an open program or library.
type File struct {
	*symbol.Binary
	// Handle stays valid even if the file is renamed or deleted.
	Handle *os.File
	ID     ID
	// Identity tells whether another File is the same file to the kernel.
	Identity Identity
}

// An ID identifies a file by its device and inode numbers.
type ID struct{ Device, Inode uint64 }

// KernelPath returns a path by which gtr can name the file to the kernel.
func (f *File) KernelPath() string {
	return pathOf(int(f.Handle.Fd()))
}

// Close releases the file.
func (f *File) Close() error {
	return errors.Join(f.Binary.Close(), f.Handle.Close())
}

// read parses an open file. It takes ownership of handle, and closes it on failure.
func (v *View) read(handle *os.File, path string) (*File, error) {
	var status unix.Stat_t
	if err := unix.Fstat(int(handle.Fd()), &status); err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	binary, err := symbol.OpenBinary(handle, path, v.openDebug)
	if err != nil {
		if interpreter := interpreterOf(handle); interpreter != "" {
			err = fmt.Errorf("it is a script, which %s runs", interpreter)
		} else if is32Bit(handle) {
			err = &Is32BitError{path, err}
		}
		return nil, errors.Join(fmt.Errorf("cannot use %s: %w", path, err), handle.Close())
	}
	return &File{Binary: binary, Handle: handle, ID: ID{status.Dev, status.Ino}, Identity: identityOf(handle, status)}, nil
}

// An Is32BitError says that a file cannot be read because it has 32-bit code.
type Is32BitError struct {
	Path string
	error
}

func is32Bit(file *os.File) bool {
	head := make([]byte, elf.EI_CLASS+1)
	_, err := file.ReadAt(head, 0)
	return err == nil && string(head[:elf.EI_CLASS]) == elf.ELFMAG && elf.Class(head[elf.EI_CLASS]) == elf.ELFCLASS32
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(file *os.File) string {
	head := make([]byte, 256)
	n, _ := file.ReadAt(head, 0)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	switch {
	case !isScript || len(words) == 0:
		return ""
	case filepath.Base(words[0]) == "env" && len(words) > 1:
		return words[1]
	}
	return words[0]
}
