package guest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// An archive writes an initramfs in cpio's "newc" format. It is not compressed, because unpacking is slow under
// emulation. Its methods remember the first error, and finish returns it.
type archive struct {
	out     *bufio.Writer
	size    int64
	entries map[string]bool
	err     error
}

func newArchive(w io.Writer) *archive {
	return &archive{out: bufio.NewWriterSize(w, 1<<20), entries: map[string]bool{"/": true}}
}

func (a *archive) addDir(name string) {
	if !a.entries[name] {
		a.add(name, unix.S_IFDIR|0o755, 0, bytes.NewReader(nil))
	}
}

func (a *archive) addData(name string, data []byte) {
	a.add(name, unix.S_IFREG|0o644, int64(len(data)), bytes.NewReader(data))
}

// addTree copies a file or a folder of the host, following symbolic links.
func (a *archive) addTree(name, source string) {
	file, err := os.Open(source)
	if err != nil {
		a.fail(err)
		return
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		a.fail(err)
	case info.IsDir():
		a.addDir(name)
		children, err := file.Readdirnames(0)
		a.fail(err)
		for _, child := range children {
			a.addTree(path.Join(name, child), filepath.Join(source, child))
		}
	default:
		a.add(name, unix.S_IFREG|uint32(info.Mode()&fs.ModePerm), info.Size(), file)
	}
}

func (a *archive) add(name string, mode uint32, size int64, content io.Reader) {
	a.addDir(path.Dir(name))
	a.entries[name] = true
	a.record(name[1:], mode, size, content)
}

func (a *archive) record(name string, mode uint32, size int64, content io.Reader) {
	header := []byte("070701")
	// The fields are the inode, mode, uid, gid, link count, time, size, four device numbers, name length and
	// checksum.
	for _, field := range []int64{0, int64(mode), 0, 0, 1, 0, size, 0, 0, 0, 0, int64(len(name) + 1), 0} {
		header = fmt.Appendf(header, "%08x", field)
	}
	header = append(header, name+"\x00"...)
	a.copyPadded(bytes.NewReader(header), int64(len(header)))
	a.copyPadded(content, size)
}

func (a *archive) copyPadded(r io.Reader, size int64) {
	_, err := io.CopyN(a.out, r, size)
	a.fail(err)
	padding, err := a.out.Write(make([]byte, -size&3))
	a.fail(err)
	a.size += size + int64(padding)
}

func (a *archive) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *archive) finish() error {
	a.record("TRAILER!!!", 0, 0, bytes.NewReader(nil))
	a.fail(a.out.Flush())
	return a.err
}
