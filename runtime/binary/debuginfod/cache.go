package debuginfod

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/elffile"
)

// The cache has a folder for each build ID, and in it the file "debuginfo". An empty file says that no server had
// it at that time.
const fileName = "debuginfo"

// cacheFolder returns the folder that elfutils would use, except under sudo -E. Root's files there would lock the
// user's gdb out of its own cache, and root would trust files that the user can write.
func cacheFolder() string {
	if folder := os.Getenv("DEBUGINFOD_CACHE_PATH"); folder != "" {
		return folder
	}
	home, caches := os.Getenv("HOME"), os.Getenv("XDG_CACHE_HOME")
	if os.Geteuid() == 0 && (home == "" || isAnothers(home) || isAnothers(caches)) {
		home, caches = "/root", ""
		if root, err := user.LookupId("0"); err == nil {
			home = root.HomeDir
		}
	}
	if older := filepath.Join(home, ".debuginfod_client_cache"); unix.Access(older, unix.F_OK) == nil {
		return older
	}
	return filepath.Join(cmp.Or(caches, filepath.Join(home, ".cache")), "debuginfod_client")
}

func isAnothers(path string) bool {
	var status unix.Stat_t
	return unix.Stat(path, &status) == nil && status.Uid != 0
}

func cachePath(id []byte) string {
	return filepath.Join(cacheFolder(), hex.EncodeToString(id), fileName)
}

// cacheSetting returns the time in one of the files by which users tune the cache.
func cacheSetting(name string, fallback time.Duration) time.Duration {
	text, _ := os.ReadFile(filepath.Join(cacheFolder(), name))
	return time.Duration(min(numberIn(string(text), int64(fallback.Seconds())), math.MaxInt32)) * time.Second
}

// Open returns the debug file with a build ID if it is in the cache, or else nil. It contacts no server.
func Open(id []byte) *elffile.File {
	if !IsEnabled() || len(id) == 0 {
		return nil
	}
	path := cachePath(id)
	file, err := openChecked(path, id)
	if err != nil {
		return nil
	}
	// Cleaning goes by the time of the last access, which many file systems do not keep by themselves.
	_ = os.Chtimes(path, time.Now(), time.Time{})
	return file
}

func openChecked(path string, id []byte) (*elffile.File, error) {
	file, err := elffile.Open(path)
	if err != nil {
		return nil, err
	}
	hasDebugData := file.HasSymtab()
	for _, section := range file.Headers.Sections {
		if section.Type == elf.SHT_NOBITS {
			continue
		}
		hasDebugData = hasDebugData || strings.HasPrefix(section.Name, ".debug_") || strings.HasPrefix(section.Name, ".zdebug_")
		if uint64(len(file.BytesAt(section.Offset, section.FileSize))) < section.FileSize {
			err = errors.New("it is cut short")
		}
	}
	switch {
	case len(file.Headers.Sections) == 0:
		err = errors.New("it is cut short")
	case !bytes.Equal(file.BuildID(), id):
		err = fmt.Errorf("its build ID is %x, not %x", file.BuildID(), id)
	case !hasDebugData:
		err = errors.New("it has neither DWARF nor symbols")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// store puts what write gives into the cache, if that is the right file. Others see it whole or not at all.
func store(id []byte, write func(file io.Writer, room int64) error) error {
	path := cachePath(id)
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	defer func() { _ = unix.Rmdir(folder) }() // That succeeds only if it is empty.
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err != nil {
		return err
	}
	// A file without a name is gone even if gtr is killed, but not every file system has those.
	part, err := os.OpenFile(folder, unix.O_TMPFILE|os.O_RDWR, 0o400)
	if err != nil {
		if part, err = os.CreateTemp(folder, fileName+".*"); err != nil {
			return err
		}
		defer func() { _ = os.Remove(part.Name()) }()
	}
	defer func() { _ = part.Close() }()
	// A tracer must not fill the disk of the machine that it looks at.
	if err := write(part, int64(disk.Bavail)*disk.Bsize/2); err != nil {
		return err
	}
	written := fmt.Sprint("/proc/self/fd/", part.Fd())
	file, err := openChecked(written, id)
	if err != nil {
		return fmt.Errorf("it sent the wrong file: %w", err)
	}
	_, _ = file.Close(), os.Remove(path)
	// Another client may have been quicker.
	if err := unix.Linkat(unix.AT_FDCWD, written, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func isKnownMissing(id []byte) bool {
	info, err := os.Stat(cachePath(id))
	return err == nil && info.Size() == 0 && time.Since(info.ModTime()) < cacheSetting("cache_miss_s", 10*time.Minute)
}

// noteMissing saves later runs from asking for a while. If it fails, they ask.
func noteMissing(id []byte) {
	path := cachePath(id)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.Remove(path)
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
}

// removeUnused cleans the cache of debug files as elfutils does, for a machine that has no other client.
func removeUnused() {
	// A setting of 0 must not remove what this run has only just fetched.
	age := max(cacheSetting("max_unused_age_s", 7*24*time.Hour), time.Hour)
	folders, _ := os.ReadDir(cacheFolder())
	for _, entry := range folders {
		if _, err := hex.DecodeString(entry.Name()); err != nil || !entry.IsDir() {
			continue
		}
		folder := filepath.Join(cacheFolder(), entry.Name())
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			var status unix.Stat_t
			path := filepath.Join(folder, file.Name())
			if strings.HasPrefix(file.Name(), fileName) && unix.Lstat(path, &status) == nil && time.Since(time.Unix(status.Atim.Unix())) > age {
				_, _ = os.Remove(path), unix.Rmdir(folder)
			}
		}
	}
}
