package tracee

import (
	"os"
	"testing"

	"gtr/runtime/internal/shortage/shortagetest"
)

func TestShortageIsNotTakenForAbsence(t *testing.T) {
	parent, err := Find(os.Getppid())
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Close()
	folder, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cgroup := &Cgroup{dir: folder}
	defer cgroup.Close()
	ignore := func(int) bool { return false }
	shortagetest.ExpectReport(t, "a process's threads", func() error { return parent.Mark(false, ignore) })
	shortagetest.ExpectReport(t, "a cgroup's threads", func() error { return cgroup.Mark(ignore) })
	shortagetest.ExpectReport(t, "a cgroup", func() error {
		_, err := OpenCgroup("/")
		return err
	})
}
