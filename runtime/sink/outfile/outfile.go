// Package outfile makes the files that hold traced data. Each is written as a shell's >
// would write it, but only once it is kept, and only its owner can read a new one.
package outfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A File is open for writing. Its errors name it as the user did.
type File struct {
	name string
	// file is what the name stands for. A new one is nil until it is kept.
	file *os.File
	// draft takes what is written until then. It has no name, so that a kill leaves nothing.
	draft    *os.File
	seekable bool
	moving   sync.RWMutex // keeps writes out while the draft is copied
}

// Create makes sure that name can be written, and changes nothing yet. A device or a
// pipe is written from the start.
func Create(name string) (*File, error) {
	f := &File{name: name}
	if err := f.open(); err != nil {
		f.Discard()
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *File) open() (err error) {
	switch existing, err := os.Stat(f.name); {
	case errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(f.name, "/"):
	case err != nil:
		return err
	case !existing.Mode().IsRegular() || namesDescriptor(f.name):
		f.file, err = os.OpenFile(f.name, os.O_WRONLY|os.O_APPEND, 0)
		return err
	default:
		if f.file, err = openAsShell(f.name); err != nil {
			return err
		}
	}
	f.seekable = true
	// For a new file this also shows that its folder can be written. An existing one needs no such folder.
	if f.draft, err = unnamedIn(folderOf(Resolve(f.name))); err != nil && f.file != nil {
		f.draft, err = unnamedInMemory()
	}
	return err
}

// openAsShell leaves it to the kernel whether another user's link or file in a shared
// folder may be used. For a file, it checks that only with O_CREAT.
func openAsShell(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
}

// Resolve returns the name that a chain of symbolic links ends in, which need not exist.
func Resolve(name string) string {
	const mostLinks = 40 // the kernel's limit
	for range mostLinks {
		next, err := os.Readlink(name)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = folderOf(name) + next
		}
		name = next
	}
	return name
}

// folderOf ends in a slash. Unlike filepath.Dir it keeps "link/..", which only the kernel can follow.
func folderOf(name string) string {
	if folder, _ := filepath.Split(name); folder != "" {
		return folder
	}
	return "./"
}

// namesDescriptor reports whether a name stands for a file that the shell has opened.
func namesDescriptor(name string) bool {
	name = filepath.Clean(name)
	return name == "/dev/stdout" || name == "/dev/stderr" || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/fd/")
}

func unnamedIn(folder string) (*os.File, error) {
	file, err := os.OpenFile(folder, unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil { // not every filesystem has O_TMPFILE
		if file, err = os.CreateTemp(folder, ".gtr-*"); err == nil {
			err = os.Remove(file.Name())
		}
	}
	return file, err
}

func unnamedInMemory() (*os.File, error) {
	fd, err := unix.MemfdCreate("gtr-draft", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "draft"), nil
}

// giveToCaller makes the user who ran sudo the owner. On a filesystem that has
// no owners the file stays as it is.
func giveToCaller(file *os.File) {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil {
		_ = file.Chown(int(uid), int(gid))
	}
}

func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w", f.name, err)
}

// Seekable reports whether WriteAt works: the file is no device or pipe.
func (f *File) Seekable() bool { return f.seekable }

// Write appends to the file.
func (f *File) Write(data []byte) (int, error) {
	f.moving.RLock()
	defer f.moving.RUnlock()
	n, err := cmp.Or(f.draft, f.file).Write(data)
	return n, f.explain(err)
}

// WriteAt overwrites a part of a Seekable file.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	f.moving.RLock()
	defer f.moving.RUnlock()
	n, err := cmp.Or(f.draft, f.file).WriteAt(data, offset)
	return n, f.explain(err)
}

// Keep makes the file or empties it, and puts in it what has been written. It stays open.
func (f *File) Keep() error {
	if f.draft == nil {
		return nil
	}
	f.moving.Lock()
	defer f.moving.Unlock()
	return f.explain(f.moveDraft())
}

func (f *File) moveDraft() (err error) {
	if f.file == nil {
		_, missing := os.Stat(f.name) // the traced command may have made it meanwhile
		if f.file, err = openAsShell(f.name); err != nil {
			return err
		}
		// A link that was planted between those two calls must not hand over an older file.
		if made, err := f.file.Stat(); missing != nil && err == nil && made.Size() == 0 {
			giveToCaller(f.file)
		}
	}
	draft := f.draft
	f.draft = nil
	defer func() { _ = draft.Close() }() // what it held has been copied, or the error is reported
	if err := f.file.Truncate(0); err != nil {
		return err
	}
	if _, err := draft.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(f.file, draft)
	return err
}

// Close closes a file that was kept.
func (f *File) Close() error { return f.explain(f.file.Close()) }

// Discard closes the file. Unless it was kept, all is as it was before Create.
func (f *File) Discard() {
	_, _ = f.draft.Close(), f.file.Close() // either may be nil, and nobody wants what they hold
}
