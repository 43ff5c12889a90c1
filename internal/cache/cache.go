// Package cache gives the test support its folders under gtr/ in the user's cache directory. It imports nothing of the
// product.
package cache

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Locked calls use with the path of a folder in the cache, which may not exist yet, and returns that path. A file lock
// keeps parallel tests from filling the same folder.
func Locked(name string, use func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "gtr", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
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
	return dir, use(dir)
}
