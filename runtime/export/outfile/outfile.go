// Package outfile makes the files that hold traced data. Only their owner can
// read them, and each takes the place of an older file only once it is kept.
package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A File is open for writing. Its errors name it as the user did.
type File struct {
	name string
	file *os.File
	// final is where the file goes when it is kept; "" once it is there.
	final string
	// draft is the file's name until then. It has none where the filesystem allows
	// that, so that a kill leaves nothing.
	draft    string
	seekable bool
}

// Create makes a file beside name, or opens name itself if that is a device or a pipe.
func Create(name string) (*File, error) {
	f := &File{name: name}
	if err := f.open(); err != nil {
		f.Discard()
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *File) open() (err error) {
	// The kernel decides here whether a link in a shared folder may be followed.
	existing, err := os.Stat(f.name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(f.name, "/"):
		return f.openBeside(f.name)
	case err != nil:
		return err
	case !existing.Mode().IsRegular() || namesDescriptor(f.name):
		f.file, err = os.OpenFile(f.name, os.O_WRONLY|os.O_APPEND, 0)
		return err
	}
	if err := unix.Access(f.name, unix.W_OK); err != nil {
		return err
	}
	final, err := filepath.EvalSymlinks(f.name)
	if err != nil {
		return err
	}
	return f.openBeside(final)
}

// namesDescriptor reports whether a name stands for a file that the shell has opened.
func namesDescriptor(name string) bool {
	name = filepath.Clean(name)
	return name == "/dev/stdout" || name == "/dev/stderr" || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/fd/")
}

func (f *File) openBeside(final string) (err error) {
	folder := filepath.Dir(final)
	if f.file, err = os.OpenFile(folder, unix.O_TMPFILE|os.O_RDWR, 0o600); err != nil {
		if f.file, err = os.CreateTemp(folder, ".gtr-*"); err != nil {
			return err
		}
		f.draft = f.file.Name()
	}
	f.final, f.seekable = final, true
	giveToCaller(f.file)
	return nil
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
	n, err := f.file.Write(data)
	return n, f.explain(err)
}

// WriteAt overwrites a part of a Seekable file.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(data, offset)
	return n, f.explain(err)
}

// Keep gives the file its name. It stays open.
func (f *File) Keep() error {
	if f.final == "" {
		return nil
	}
	if f.draft == "" { // a link cannot take the place of an older file
		draft := filepath.Join(filepath.Dir(f.final), ".gtr-"+rand.Text())
		if err := unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", f.file.Fd()), unix.AT_FDCWD, draft, unix.AT_SYMLINK_FOLLOW); err != nil {
			return f.explain(err)
		}
		f.draft = draft
	}
	if err := unix.Rename(f.draft, f.final); err != nil {
		return f.explain(err)
	}
	f.final, f.draft = "", ""
	return nil
}

// Close closes a file that was kept.
func (f *File) Close() error { return f.explain(f.file.Close()) }

// Discard closes the file, and removes it unless it was kept.
func (f *File) Discard() {
	if f.file == nil {
		return
	}
	_ = f.file.Close() // nobody wants what it holds
	if f.draft != "" {
		_ = os.Remove(f.draft)
	}
}
