package outfile

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"gtr/internal/need"
	example "gtr/runtime/sink/internal/exampletest"
)

func written(t *testing.T, name string) *File {
	file, err := Create(name)
	example.Must(t, err)
	_, err = file.Write([]byte("new"))
	example.Must(t, err)
	return file
}

func expect(t *testing.T, name, content string, mode os.FileMode, filesInAll int) {
	t.Helper()
	got, err := os.ReadFile(name)
	example.Must(t, err)
	info, _ := os.Stat(name)
	if all, _ := os.ReadDir("."); string(got) != content || info.Mode() != mode || len(all) != filesInAll {
		t.Errorf("%s holds %q with mode %v, among %v", name, got, info.Mode(), all)
	}
}

func TestAnOldFileStaysUntilTheNewIsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	example.Must(t, os.WriteFile("x", []byte("older"), 0o600))
	example.Must(t, os.Chmod("x", 0o666))
	example.Must(t, os.Symlink("x", "link"))
	written(t, "x").Discard()
	expect(t, "x", "older", 0o666, 2)

	file := written(t, "link")
	example.Must(t, file.Keep())
	file.Discard()
	expect(t, "x", "new", 0o666, 2)
}

func TestTheCallerOfSudoIsTheOwner(t *testing.T) {
	need.Root(t)
	t.Chdir(t.TempDir())
	t.Setenv("SUDO_UID", "1234")
	t.Setenv("SUDO_GID", "5678")
	folder, err := CreateFolder("x.ctf", "stream")
	example.Must(t, err)
	example.Must(t, folder.Files[0].Keep())
	example.Must(t, folder.Files[0].Close())
	for _, name := range []string{"x.ctf", "x.ctf/stream"} {
		var info syscall.Stat_t
		if example.Must(t, syscall.Stat(name, &info)); info.Uid != 1234 || info.Gid != 5678 || info.Mode&0o077 != 0 {
			t.Errorf("%s is %d:%d's, with mode %o", name, info.Uid, info.Gid, info.Mode)
		}
	}
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	example.Must(t, os.MkdirAll("full/other", 0o700))
	_, missing := Create("no/x")
	_, folder := Create("full")
	_, foreign := CreateFolder("full", "stream")
	device, err := Create("/dev/full")
	example.Must(t, err)
	defer device.Discard()
	_, noSpace := device.Write([]byte("x"))
	for want, err := range map[string]error{
		"no/x: no such file or directory": missing, "full: is a directory": folder,
		`full: that folder holds other files, such as "other"`: foreign, "/dev/full: no space left on device": noSpace,
	} {
		if err == nil || strings.TrimPrefix(err.Error(), "cannot write ") != want {
			t.Errorf("got %v, not %s", err, want)
		}
	}
}

func TestADiscardedFolderIsGone(t *testing.T) {
	t.Chdir(t.TempDir())
	folder, err := CreateFolder("x.ctf", "metadata", "stream")
	example.Must(t, err)
	folder.Discard()
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}
