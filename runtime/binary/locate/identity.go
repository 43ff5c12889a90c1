package locate

import (
	"os"

	"golang.org/x/sys/unix"
)

// An Identity tells files apart as uprobes do. The kernel puts a uprobe on the inode beneath
// any overlayfs, so containers that share an image layer share its probes, although each
// sees the file on a device of its own.
type Identity struct {
	id        ID
	size      int64
	changed   unix.Timespec
	onOverlay bool
}

func identityOf(handle *os.File, status unix.Stat_t) Identity {
	var system unix.Statfs_t
	onOverlay := unix.Fstatfs(int(handle.Fd()), &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC
	return Identity{ID{status.Dev, status.Ino}, status.Size, status.Ctim, onOverlay}
}

// Is reports whether a probe in one of the files is also in the other.
func (a Identity) Is(b Identity) bool {
	if !a.onOverlay && !b.onOverlay {
		return a.id == b.id
	}
	// No program can choose a file's ctime, so a copy does not have the original's.
	return a.MayBe(b.id) && a.size == b.size && a.changed == b.changed
}

// MayBe is for a file that can no longer be opened, and goes by its inode number alone. It
// ignores the high bits, in which overlayfs may put the number of a layer.
func (a Identity) MayBe(id ID) bool { return uint32(a.id.Inode) == uint32(id.Inode) }

// Size returns the file's size in bytes.
func (a Identity) Size() int64 { return a.size }
