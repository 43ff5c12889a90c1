// Package outfile creates the files that gtr writes its results to.
//
// A file is written as a shell's > would write it: through symbolic links, and into an existing
// file. But a run that fails to start must leave an older file as it was. So Create only checks
// that the file can be written, and writes go to a temporary file until Keep is called. Only its
// owner can read a new file, since traced data may hold secrets.
//
// It imports none of gtr's other packages.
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

// A File is an output file that is open for writing. Its errors give its name as the user typed
// it.
type File struct {
	name string
	// file is the destination. If that did not exist, file is nil until Keep.
	file *os.File
	// staging receives the writes until Keep. It has no name, so nothing is left behind if gtr is
	// killed. It is nil for a device or a pipe.
	staging  *os.File
	seekable bool
	copying  sync.RWMutex // blocks writes while Keep copies staging
}

// Create checks that a file can be written, but does not change it yet. Writes to a device or a
// pipe go straight through.
func Create(name string) (*File, error) {
	f := &File{name: name}
	if err := f.open(); err != nil {
		f.Discard()
		return nil, f.wrapError(err)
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
	// For a new file, this also checks that its folder can be written. An existing file may be in
	// a folder that cannot, and is then staged in memory.
	if f.staging, err = unnamedIn(folderOf(Resolve(f.name))); err != nil && f.file != nil {
		f.staging, err = unnamedInMemory()
	}
	return err
}

// openAsShell opens a file with O_CREAT, even if it exists. Only then does the kernel apply
// fs.protected_regular, which refuses another user's file in a shared folder such as /tmp. Whether
// another user's link there may be followed is also left to the kernel.
func openAsShell(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
}

// Resolve follows a chain of symbolic links, and returns the last name. That file need not exist.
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

// folderOf returns a file's folder, with a slash at the end. Unlike filepath.Dir it does not
// shorten "link/..", which only the kernel can resolve correctly.
func folderOf(name string) string {
	if folder, _ := filepath.Split(name); folder != "" {
		return folder
	}
	return "./"
}

// namesDescriptor reports whether a name refers to one of gtr's open descriptors, as /dev/stdout
// does. Such a file is appended to, and never emptied.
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

// chownToSudoUser gives a file to the user who ran sudo. It ignores errors, since some file
// systems have no owners.
func chownToSudoUser(file *os.File) {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil {
		_ = file.Chown(int(uid), int(gid))
	}
}

func (f *File) wrapError(err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w", f.name, err)
}

// Seekable reports whether WriteAt works. It does not on a device, a pipe or a name such as
// /dev/stdout.
func (f *File) Seekable() bool { return f.seekable }

// Write appends to the file.
func (f *File) Write(data []byte) (int, error) {
	f.copying.RLock()
	defer f.copying.RUnlock()
	n, err := cmp.Or(f.staging, f.file).Write(data)
	return n, f.wrapError(err)
}

// WriteAt overwrites a part of a Seekable file.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	f.copying.RLock()
	defer f.copying.RUnlock()
	n, err := cmp.Or(f.staging, f.file).WriteAt(data, offset)
	return n, f.wrapError(err)
}

// Keep creates or empties the destination, and copies into it what has been written so far. Later
// writes go straight to it.
func (f *File) Keep() error {
	if f.staging == nil {
		return nil
	}
	f.copying.Lock()
	defer f.copying.Unlock()
	return f.wrapError(f.copyStaging())
}

func (f *File) copyStaging() (err error) {
	if f.file == nil {
		_, missing := os.Stat(f.name) // the traced command may have made it meanwhile
		if f.file, err = openAsShell(f.name); err != nil {
			return err
		}
		// Someone may have put a link to an existing file there between the two calls. Checking
		// the size keeps gtr from giving such a file away.
		if made, err := f.file.Stat(); missing != nil && err == nil && made.Size() == 0 {
			chownToSudoUser(f.file)
		}
	}
	staging := f.staging
	f.staging = nil
	defer func() { _ = staging.Close() }() // what it held has been copied, or the error is reported
	if err := f.file.Truncate(0); err != nil {
		return err
	}
	if _, err := staging.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(f.file, staging)
	return err
}

// Close closes a file after Keep.
func (f *File) Close() error { return f.wrapError(f.file.Close()) }

// Discard closes the file. If Keep was not called, the destination is as it was before Create.
func (f *File) Discard() {
	_, _ = f.staging.Close(), f.file.Close() // either may be nil, and nobody wants what they hold
}
